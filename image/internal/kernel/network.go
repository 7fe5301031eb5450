package kernel

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Pod names a pod. A StatefulSet's new pod has the old one's name.
type Pod struct{ Name, UID string }

// network is a network namespace that is followed or has listeners.
type network struct {
	pod       Pod
	lister    lister // open while it is followed, if the kernel can list
	followers int
	ports     map[int]*port
}

// port is open for as long as any socket listens on it. Servers open several,
// for each address family or each worker.
type port struct {
	opened  float64
	address netip.Addr
	found   bool // it was open before the agent started
	sockets map[socketID]bool
}

// socketID is an address if the socket was seen to open, or a cookie if it was
// listed. One socket may be known by both, and its close gives both.
type socketID struct{ address, cookie uint64 }

// FollowPod emits a pod's open ports, and then their changes, their accept queues and the pod's
// resets and retransmissions, until stop is called. Following a pod again repeats nothing.
func (t *Tracer) FollowPod(pod Pod, ns *container.Netns) (stop func(), err error) {
	if t.networkErr != nil {
		return func() {}, nil
	}
	// The lock is held from before the listing, so that no close of a listed socket is handled too early.
	t.mu.Lock()
	defer t.mu.Unlock()
	var cookie uint64
	var listed []listener
	var opened lister
	err = ns.Do(func() (err error) {
		if cookie, err = ownCookie(); err == nil && t.Missing[listeners] == nil {
			if listed, err = ownListeners(); err == nil && t.network(cookie).followers == 0 {
				opened, err = openLister()
			}
		}
		return err
	})
	if err == nil {
		err = t.maps.networks.Put(cookie, true)
	}
	if err != nil {
		return nil, fmt.Errorf("follow the network of pod %s: %w", pod.Name, err)
	}
	n := t.network(cookie)
	if n.followers++; n.followers == 1 {
		n.pod, n.lister = pod, opened
		for _, l := range listed {
			n.listen(l.port, l.id, port{opened: clock.Now(), address: l.address, found: true})
		}
		if opened.Conn != nil {
			go t.followQueues(pod, opened)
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
			if n.lister.Conn != nil {
				_ = n.lister.Close()
			}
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
		local, _ := e.ends()
		if number != 0 && n.listen(number, socketID{address: e.Socket}, port{opened: head.T, address: local.Addr()}) && n.followers > 0 {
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
		t.emit(&lines.Listener{Head: head, Process: lines.Process{Pod: n.pod.Name}, UID: n.pod.UID, Port: number})
	}
}

// listen adds a socket, and reports whether that opened the port, or opened it beyond loopback.
func (n *network) listen(number int, id socketID, as port) bool {
	p := n.ports[number]
	opens := p == nil || p.address.IsLoopback() && !as.address.IsLoopback()
	if opens {
		if as.sockets = map[socketID]bool{}; p != nil {
			as.sockets = p.sockets
		}
		n.ports[number] = &as
	}
	n.ports[number].sockets[id] = true
	return opens
}

func (n *network) opening(number int) *lines.Listener {
	p := n.ports[number]
	return &lines.Listener{
		Head: lines.Head{T: p.opened}, Process: lines.Process{Pod: n.pod.Name}, UID: n.pod.UID,
		Port: number, Open: true, Address: p.address.String(), Found: p.found,
	}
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
