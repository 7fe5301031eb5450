package kernel

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

type eventKind uint32

const (
	signalled eventKind = iota
	exited
	listenerChanged
	resetSent
	resetReceived
	retransmitted
)

// event is what every program sends. Each fills in only its own fields.
type event struct {
	Time uint64
	Kind eventKind

	PID            uint32 // in the node's PID namespace
	Signal, Result uint32

	Network        uint64 // the namespace's cookie
	Socket, Cookie uint64 // its address, and its cookie if it has been given one
	State          uint32

	Family                uint16
	BoundPort             uint16 // zero once the socket has closed
	LocalPort, RemotePort [2]byte
	Local4, Remote4       [4]byte
	Local6, Remote6       [16]byte

	// The packet that a reset answers.
	IPHeader [40]byte
	Ports    [4]byte
}

// The places of an event's fields.
const (
	atTime       = unsafe.Offsetof(event{}.Time)
	atKind       = unsafe.Offsetof(event{}.Kind)
	atPID        = unsafe.Offsetof(event{}.PID)
	atSignal     = unsafe.Offsetof(event{}.Signal)
	atResult     = unsafe.Offsetof(event{}.Result)
	atNetwork    = unsafe.Offsetof(event{}.Network)
	atSocket     = unsafe.Offsetof(event{}.Socket)
	atCookie     = unsafe.Offsetof(event{}.Cookie)
	atState      = unsafe.Offsetof(event{}.State)
	atFamily     = unsafe.Offsetof(event{}.Family)
	atBoundPort  = unsafe.Offsetof(event{}.BoundPort)
	atLocalPort  = unsafe.Offsetof(event{}.LocalPort)
	atRemotePort = unsafe.Offsetof(event{}.RemotePort)
	atLocal4     = unsafe.Offsetof(event{}.Local4)
	atRemote4    = unsafe.Offsetof(event{}.Remote4)
	atLocal6     = unsafe.Offsetof(event{}.Local6)
	atRemote6    = unsafe.Offsetof(event{}.Remote6)
	atIPHeader   = unsafe.Offsetof(event{}.IPHeader)
	atPorts      = unsafe.Offsetof(event{}.Ports)
)

func (e *event) localPort() uint16 {
	if e.BoundPort != 0 {
		return e.BoundPort
	}
	return binary.BigEndian.Uint16(e.LocalPort[:])
}

// ends returns a segment's addresses: the socket's if it is connected, else the packet's.
func (e *event) ends() (local, remote netip.AddrPort) {
	end := func(address []byte, port uint16) netip.AddrPort {
		ip, _ := netip.AddrFromSlice(address)
		return netip.AddrPortFrom(ip.Unmap(), port)
	}
	remotePort := binary.BigEndian.Uint16(e.RemotePort[:])
	from, to := binary.BigEndian.Uint16(e.Ports[:]), binary.BigEndian.Uint16(e.Ports[2:])
	switch version := e.IPHeader[0] >> 4; {
	case remotePort == 0 && version == 4:
		return end(e.IPHeader[16:20], to), end(e.IPHeader[12:16], from)
	case remotePort == 0 && version == 6:
		return end(e.IPHeader[24:40], to), end(e.IPHeader[8:24], from)
	case e.Family == unix.AF_INET6:
		return end(e.Local6[:], e.localPort()), end(e.Remote6[:], remotePort)
	}
	return end(e.Local4[:], e.localPort()), end(e.Remote4[:], remotePort)
}
