package rules

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

var nftables = onNFTables("nftables", layout{table: "kube-proxy", written: hasServicesMap, backends: nftablesBackends})

// servicesMap leads from "address . protocol . port" to a Service's chain.
const servicesMap = "service-ips"

func hasServicesMap(proxy *table) bool { return proxy.maps[servicesMap] != nil }

func nftablesBackends(proxy *table, service netip.AddrPort) ([]netip.AddrPort, error) {
	if !hasServicesMap(proxy) {
		return nil, errors.New("the kube-proxy table has no map " + servicesMap)
	}
	key := append(service.Addr().AsSlice(), unix.IPPROTO_TCP, 0, 0, 0)
	key = append(binary.BigEndian.AppendUint16(key, service.Port()), 0, 0)
	entry, listed := proxy.maps[servicesMap][string(key)]
	if !listed {
		return nil, nil
	}
	return proxy.backendsBelow(entry.jump)
}
