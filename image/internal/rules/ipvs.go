package rules

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"

	"github.com/prometheus/procfs"
)

var ipvs = dataplane{
	name: "ipvs",
	present: func() (bool, error) {
		servers, err := realServers()
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
		return len(servers) > 0, err
	},
	follow: polled(func(context.Context, uint8) (reading, error) {
		servers, err := realServers()
		return func(service netip.AddrPort) ([]netip.AddrPort, error) { return ipvsBackends(servers, service), nil }, err
	}),
}

func realServers() ([]procfs.IPVSBackendStatus, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	return proc.IPVSBackendStatus()
}

func ipvsBackends(servers []procfs.IPVSBackendStatus, service netip.AddrPort) []netip.AddrPort {
	var backends []netip.AddrPort
	for _, server := range servers {
		// kube-proxy keeps a departed pod at weight zero until its connections end.
		if server.Proto == "TCP" && server.Weight > 0 && addrPort(server.LocalAddress, server.LocalPort) == service {
			backends = append(backends, addrPort(server.RemoteAddress, server.RemotePort))
		}
	}
	return backends
}

// addrPort is invalid unless ip has the length of an address.
func addrPort(ip net.IP, port uint16) netip.AddrPort {
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), port)
}
