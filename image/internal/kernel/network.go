package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// network is a network namespace that is followed or has listeners.
type network struct {
	pod       string
	followers int
	ports     map[int]*port
}

// port is open for as long as any socket listens on it. Servers open several,
// for each address family or each worker.
type port struct {
	opened  float64
	found   bool // it was open before the agent started
	sockets map[socketID]bool
}

// socketID is an address if the socket was seen to open, or a cookie if it was
// listed. One socket may be known by both, and its close gives both.
type socketID struct{ address, cookie uint64 }

// FollowPod emits a pod's open ports, and then their changes and the pod's resets
// and retransmissions, until stop is called. Following a pod again repeats nothing.
func (t *Tracer) FollowPod(pod string, ns *container.Netns) (stop func(), err error) {
	if t.networkErr != nil {
		return func() {}, nil
	}
	// The lock is held from before the listing, so that no close of a listed socket is handled too early.
	t.mu.Lock()
	defer t.mu.Unlock()
	var cookie uint64
	var listed map[socketID]int
	err = ns.Do(func() (err error) {
		if cookie, err = ownCookie(); err == nil && t.Missing[listeners] == nil {
			listed, err = ownListeners()
		}
		return err
	})
	if err == nil {
		err = t.maps.networks.Put(cookie, true)
	}
	if err != nil {
		return nil, fmt.Errorf("follow the network of pod %s: %w", pod, err)
	}
	n := t.network(cookie)
	if n.followers++; n.followers == 1 {
		n.pod = pod
		for id, number := range listed {
			n.listen(number, id, port{opened: clock.Now(), found: true})
		}
		for _, number := range slices.Sorted(maps.Keys(n.ports)) {
			t.emit(n.opening(number))
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if n.followers--; n.followers == 0 {
			_ = t.maps.networks.Delete(cookie) // fails only once closed
			t.forgetIfIdle(cookie)
		}
	}, nil
}

func (t *Tracer) network(cookie uint64) *network {
	if t.networks[cookie] == nil {
		t.networks[cookie] = &network{ports: map[int]*port{}}
	}
	return t.networks[cookie]
}

func (t *Tracer) forgetIfIdle(cookie uint64) {
	if n := t.networks[cookie]; n.followers == 0 && len(n.ports) == 0 {
		delete(t.networks, cookie)
	}
}

func (t *Tracer) listenerChanged(head lines.Head, e *event) {
	n, number := t.network(e.Network), int(e.localPort())
	defer t.forgetIfIdle(e.Network)
	if e.State == unix.BPF_TCP_LISTEN {
		// A socket that was never bound has no port yet, and nobody could know which to dial.
		if number != 0 && n.listen(number, socketID{address: e.Socket}, port{opened: head.T}) && n.followers > 0 {
			t.emit(n.opening(number))
		}
		return
	}
	p := n.ports[number]
	if p == nil {
		return
	}
	delete(p.sockets, socketID{address: e.Socket})
	delete(p.sockets, socketID{cookie: e.Cookie})
	if len(p.sockets) > 0 {
		return
	}
	delete(n.ports, number)
	if n.followers > 0 {
		t.emit(&lines.Listener{Head: head, Process: lines.Process{Pod: n.pod}, Port: number})
	}
}

// listen adds a socket, and reports whether that opened the port.
func (n *network) listen(number int, id socketID, ifClosed port) bool {
	opens := n.ports[number] == nil
	if opens {
		ifClosed.sockets = map[socketID]bool{}
		n.ports[number] = &ifClosed
	}
	n.ports[number].sockets[id] = true
	return opens
}

func (n *network) opening(number int) *lines.Listener {
	p := n.ports[number]
	return &lines.Listener{Head: lines.Head{T: p.opened}, Process: lines.Process{Pod: n.pod}, Port: number, Open: true, Found: p.found}
}

func cookiesWork() error {
	if _, err := ownCookie(); err != nil {
		return fmt.Errorf("needs Linux 5.14 or later, to tell network namespaces apart: %w", err)
	}
	return nil
}

// ownCookie identifies the calling thread's network namespace.
func ownCookie() (uint64, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(socket)
	return unix.GetsockoptUint64(socket, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
}

// ownListeners gives the port of each TCP listener in the calling thread's
// namespace. /proc/net/tcp would walk every connection of the machine for that.
func ownListeners() (map[socketID]int, error) {
	// The layouts of struct inet_diag_req_v2 and struct inet_diag_msg.
	const requestSize, statesAt, replySize, portAt, cookieAt = 56, 4, 72, 4, 44
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ports := map[socketID]int{}
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := append(make([]byte, 0, requestSize), family, unix.IPPROTO_TCP)[:requestSize]
		binary.NativeEndian.PutUint32(request[statesAt:], 1<<unix.BPF_TCP_LISTEN)
		header := netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}
		replies, err := conn.Execute(netlink.Message{Header: header, Data: request})
		if err != nil {
			return nil, fmt.Errorf("list the listeners (needs the module tcp_diag): %w", err)
		}
		for _, reply := range replies {
			if len(reply.Data) < replySize {
				return nil, errors.New("list the listeners: the kernel's reply is too short")
			}
			low, high := binary.NativeEndian.Uint32(reply.Data[cookieAt:]), binary.NativeEndian.Uint32(reply.Data[cookieAt+4:])
			ports[socketID{cookie: uint64(high)<<32 | uint64(low)}] = int(binary.BigEndian.Uint16(reply.Data[portAt:]))
		}
	}
	return ports, nil
}
