package inject

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
)

const (
	// quiet is how long a test listens for what must not come. A veth delivers within the send.
	quiet = 60 * time.Millisecond
	// patience is how long it waits for what must.
	patience = time.Minute
)

// udp returns a socket in one namespace that is connected to one at an address in another.
func (r *rig) udp(from, to *container.Netns, ip string) (sender net.Conn, receiver *net.UDPConn) {
	r.Helper()
	r.within(to, func() (err error) {
		receiver, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(ip)})
		return err
	})
	r.within(from, func() (err error) {
		sender, err = net.Dial("udp", receiver.LocalAddr().String())
		return err
	})
	r.Cleanup(func() { _, _ = sender.Close(), receiver.Close() })
	return sender, receiver
}

// arrives says whether a datagram gets through. Either way, its sender must hear of no error.
func (r *rig) arrives(from, to *container.Netns, ip string) bool {
	r.Helper()
	sender, receiver := r.udp(from, to, ip)
	for range 2 { // the second write would return an ICMP error about the first
		_, err := sender.Write([]byte("x"))
		r.must(err)
	}
	return !silent(receiver)
}

// silent says that nothing comes for a while: no data, no close and no error.
func silent(conn net.Conn) bool {
	time.Sleep(quiet)
	raw, _ := conn.(syscall.Conn).SyscallConn()
	var err error
	_ = raw.Control(func(fd uintptr) { _, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_DONTWAIT|unix.MSG_PEEK) })
	return errors.Is(err, unix.EAGAIN)
}

func (r *rig) wantPasses(what string, from, to *container.Netns, ip string) {
	r.Helper()
	sender, receiver := r.udp(from, to, ip)
	if err := r.carry(sender, receiver); err != nil {
		r.Errorf("%s (%s) does not pass: %v", what, ip, err)
	}
}

func (r *rig) wantLost(what string, from, to *container.Netns, ip string) {
	r.Helper()
	if r.arrives(from, to, ip) {
		r.Errorf("%s (%s) gets through", what, ip)
	}
}

// tcp returns both ends of a new connection, which send no keepalives.
func (r *rig) tcp(from, to *pod, ip string) (client, server net.Conn) {
	r.Helper()
	var listener net.Listener
	r.within(to.Netns, func() (err error) {
		config := net.ListenConfig{KeepAlive: -1}
		config.SetMultipathTCP(false)
		listener, err = config.Listen(r.Context(), "tcp", net.JoinHostPort(ip, "0"))
		return err
	})
	defer listener.Close()
	r.within(from.Netns, func() (err error) {
		if client, err = (&net.Dialer{Timeout: patience, KeepAlive: -1}).Dial("tcp", listener.Addr().String()); err == nil {
			server, err = listener.Accept()
		}
		return err
	})
	r.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

// carry sends a byte and waits for it.
func (r *rig) carry(from, to net.Conn) error {
	if _, err := from.Write([]byte("x")); err != nil {
		return err
	}
	return receive(to)
}

func receive(conn net.Conn) error {
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

// unacknowledged counts the segments that TCP believes to be in the network.
func (r *rig) unacknowledged(conn net.Conn) uint32 {
	raw, _ := conn.(*net.TCPConn).SyscallConn()
	info := new(unix.TCPInfo)
	r.must(raw.Control(func(fd uintptr) { info, _ = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }))
	return info.Unacked
}

// state lists all that a fault may change in a pod.
func (r *rig) state(p *pod) string {
	r.Helper()
	s := &site{undo: undo{Container: r.find(p)}, node: r.host.node}
	limit, _ := readLimit(s)
	return fmt.Sprintf("limit %s, %d stopped, %s", limit, r.stopped(p), r.network(p.Netns))
}

func (r *rig) network(ns *container.Netns) (state string) {
	r.Helper()
	r.within(ns, func() error {
		retries, err := readSetting(retriesFile)
		r.must(err)
		state = "tcp_retries2 " + retries
		tables, err := new(nftables.Conn).ListTables()
		r.must(err)
		for _, table := range tables {
			state += ", table " + table.Name
		}
		links, err := netlink.LinkList()
		for _, link := range links {
			qdiscs, err := netlink.QdiscList(link)
			r.must(err)
			state += fmt.Sprintf(", %s qlen %d", link.Attrs().Name, link.Attrs().TxQLen)
			for _, qdisc := range qdiscs {
				state += " " + qdisc.Type()
			}
		}
		return err
	})
	return state
}
