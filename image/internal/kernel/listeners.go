package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// queueEvery is how often the accept queues are read. The kernel announces no change of them.
const queueEvery = 200 * time.Millisecond

// listener is a listening TCP socket.
type listener struct {
	id      socketID
	address netip.Addr
	port    int
	queue
}

// queue is the connections that wait to be accepted.
type queue struct{ waiting, limit int }

// lister lists the listeners of the namespace in which it was opened.
// /proc/net/tcp would walk every connection of the machine for that.
type lister struct{ *netlink.Conn }

func openLister() (lister, error) {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	return lister{conn}, err
}

func (l lister) list() ([]listener, error) {
	// The layouts of struct inet_diag_req_v2 and struct inet_diag_msg.
	const requestSize, statesAt, replySize, portAt, addressAt, cookieAt, waitingAt, limitAt = 56, 4, 72, 4, 8, 44, 56, 60
	var found []listener
	for family, addressSize := range map[byte]int{unix.AF_INET: 4, unix.AF_INET6: 16} {
		request := append(make([]byte, 0, requestSize), family, unix.IPPROTO_TCP)[:requestSize]
		binary.NativeEndian.PutUint32(request[statesAt:], 1<<unix.BPF_TCP_LISTEN)
		header := netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}
		replies, err := l.Execute(netlink.Message{Header: header, Data: request})
		if err != nil {
			return nil, fmt.Errorf("list the listeners (needs the module tcp_diag): %w", err)
		}
		for _, reply := range replies {
			if len(reply.Data) < replySize {
				return nil, errors.New("list the listeners: the kernel's reply is too short")
			}
			word := func(at int) uint32 { return binary.NativeEndian.Uint32(reply.Data[at:]) }
			address, _ := netip.AddrFromSlice(reply.Data[addressAt:][:addressSize])
			found = append(found, listener{
				id: socketID{cookie: uint64(word(cookieAt+4))<<32 | uint64(word(cookieAt))}, address: address.Unmap(),
				port: int(binary.BigEndian.Uint16(reply.Data[portAt:])), queue: queue{int(word(waitingAt)), int(word(limitAt))},
			})
		}
	}
	return found, nil
}

// ownListeners lists those of the calling thread's namespace.
func ownListeners() ([]listener, error) {
	l, err := openLister()
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return l.list()
}

// ListeningPorts returns the TCP ports that are open in a namespace.
func ListeningPorts(ns *container.Netns) (map[int]bool, error) {
	ports := map[int]bool{}
	return ports, ns.Do(func() error {
		found, err := ownListeners()
		for _, l := range found {
			ports[l.port] = true
		}
		return err
	})
}

// followQueues emits a pod's accept queues until the lister is closed. A connection
// passes through the queue of a sound server too, so one reading is not enough.
func (t *Tracer) followQueues(pod Pod, l lister) {
	var before map[int]queue
	told := map[int]queue{}
	for {
		// Waking the agent costs more than a reading, so all pods are read at the same instants.
		time.Sleep(time.Until(time.Now().Truncate(queueEvery).Add(queueEvery)))
		found, err := l.list()
		if err != nil {
			return
		}
		now := map[int]queue{}
		for port := range told {
			now[port] = queue{} // in case it has closed
		}
		for _, socket := range found {
			now[socket.port] = queue{now[socket.port].waiting + socket.waiting, now[socket.port].limit + socket.limit}
		}
		for port, q := range now {
			if q.waiting != told[port].waiting && before[port].waiting > 0 {
				t.emit(&lines.Queue{Head: lines.Head{T: clock.Now()}, Pod: pod.Name, UID: pod.UID, Port: port, Waiting: q.waiting, Limit: q.limit})
				told[port] = q
			}
		}
		before = now
	}
}
