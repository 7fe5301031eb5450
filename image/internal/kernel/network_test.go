package kernel

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container/containertest"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type pod struct{ *containertest.Pod }

func newPod(t *testing.T, name string) pod {
	t.Helper()
	p := pod{containertest.NewPod(t, containertest.Node(t), name)}
	p.run(t, "ip link set lo up")
	return p
}

func (p pod) run(t *testing.T, command string) {
	t.Helper()
	nodetest.Run(t, fmt.Sprintf("nsenter --net=/proc/1/fd/%d %s", p.Netns.Fd(), command), "")
}

func (p pod) listen(t *testing.T, address string) (listener net.Listener) {
	t.Helper()
	must(t, p.Netns.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (p pod) dial(address string) (conn net.Conn, err error) {
	err = p.Netns.Do(func() (err error) {
		conn, err = net.Dial("tcp", address)
		return err
	})
	return conn, err
}

func (n *node) follow(t *testing.T, p pod) (stop func()) {
	t.Helper()
	stop, err := n.FollowPod(Pod{p.Name, "uid-" + p.Name}, p.Netns)
	must(t, err)
	return stop
}

func TestAPortIsOpenFromItsFirstListenerToItsLast(t *testing.T) {
	nodetest.Need(t, "nsenter")
	shop, stranger := newPod(t, "shop"), newPod(t, "stranger")
	old := shop.listen(t, ":7000")
	n := startNode(t)

	var early, four, six net.Listener
	checkEarly := during(t, func() { early = shop.listen(t, ":7001") })
	containertest.Eventually(t, "the listener is known", func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, known := range n.networks {
			if known.ports[7001] != nil {
				return true
			}
		}
		return false
	})
	stopFirst := n.follow(t, shop)
	stopSecond := n.follow(t, shop) // as for a second container
	stopFirst()

	must(t, stranger.listen(t, ":8080").Close())
	checkOpen := during(t, func() { four = shop.listen(t, "127.0.0.1:8080") })
	six = shop.listen(t, "[::1]:8080")
	conn, err := shop.dial("127.0.0.1:8080")
	must(t, err)
	must(t, conn.Close())
	must(t, four.Close())
	checkClose := during(t, func() { must(t, six.Close()) })
	must(t, early.Close())
	must(t, old.Close())

	got := nodetest.Await[*lines.Listener](t, &n.got, 6)
	stopSecond()
	shop.listen(t, ":9000")
	n.follow(t, stranger)
	stranger.listen(t, ":9001")
	var said []string
	for _, line := range nodetest.Await[*lines.Listener](t, &n.got, 7) {
		said = append(said, fmt.Sprint(line.Pod, " ", line.Port, line.Open, line.Found))
	}
	want := "shop 7000 true true, shop 7001 true false, shop 8080 true false, " +
		"shop 8080 false false, shop 7001 false false, shop 7000 false false, stranger 9001 true false"
	if got := strings.Join(said, ", "); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
	checkEarly(got[1])
	checkOpen(got[2])
	checkClose(got[3])
}

func (n *node) awaitSegment(t *testing.T, what string, local, remote net.Addr) {
	t.Helper()
	nodetest.Find(t, &n.got, func(s *lines.Segment) bool {
		return s.Pod == "shop" && s.What == what && s.Local == local.String() && s.Remote == remote.String()
	})
}

func TestResetsAndRetransmissionsNameBothEnds(t *testing.T) {
	for _, host := range []string{"127.0.0.2", "[::1]"} {
		t.Run(host, func(t *testing.T) {
			nodetest.Need(t, "nsenter", "nft")
			n, shop, stranger := startNode(t), newPod(t, "shop"), newPod(t, "stranger")
			n.follow(t, shop)
			_, _ = stranger.dial(host + ":81")
			listener := shop.listen(t, ":80") // one socket for both families
			client, err := shop.dial(host + ":80")
			must(t, err)
			defer client.Close()
			server, err := listener.Accept()
			must(t, err)

			shop.run(t, "nft add table inet t ; add chain inet t c { type filter hook input priority 0 ; } ; add rule inet t c tcp dport 80 drop")
			_, err = client.Write([]byte("lost"))
			must(t, err)
			n.awaitSegment(t, "retransmit", client.LocalAddr(), client.RemoteAddr())

			must(t, server.(*net.TCPConn).SetLinger(0))
			must(t, server.Close())
			n.awaitSegment(t, "reset-sent", client.RemoteAddr(), client.LocalAddr())
			n.awaitSegment(t, "reset-received", client.LocalAddr(), client.RemoteAddr())
			for _, segment := range nodetest.All[*lines.Segment](&n.got) {
				if strings.HasSuffix(segment.Remote, ":81") {
					t.Errorf("got another pod's %+v", segment)
				}
			}
		})
	}
}

func TestARefusalIsAResetWithoutASocket(t *testing.T) {
	nodetest.Need(t, "nsenter")
	var system unix.Utsname
	var major, minor int
	must(t, unix.Uname(&system))
	if _, _ = fmt.Sscanf(string(system.Release[:]), "%d.%d", &major, &minor); major*1000+minor < 6010 {
		t.Skip("needs Linux 6.10, which traces such resets")
	}
	n, shop := startNode(t), newPod(t, "shop")
	n.follow(t, shop)
	for _, closed := range []string{"127.0.0.2:81", "[::1]:81"} {
		if _, err := shop.dial(closed); err == nil {
			t.Fatal("connected to a closed port")
		}
		received := nodetest.Find(t, &n.got, func(s *lines.Segment) bool { return s.What == "reset-received" && s.Remote == closed })
		nodetest.Find(t, &n.got, func(s *lines.Segment) bool {
			return s.What == "reset-sent" && s.Local == closed && s.Remote == received.Local
		})
	}
}

func TestAListenerNamesItsAddressAndThePodsUID(t *testing.T) {
	nodetest.Need(t, "nsenter")
	shop := newPod(t, "shop")
	shop.listen(t, "127.0.0.1:7000")
	n := startNode(t)
	n.follow(t, shop)
	shop.run(t, "ip address add 10.244.1.2/32 dev lo")
	for _, address := range []string{"127.0.0.1:80", "[::1]:80", "10.244.1.2:80", ":81"} {
		shop.listen(t, address)
	}
	var said []string
	for _, line := range nodetest.Await[*lines.Listener](t, &n.got, 4) {
		said = append(said, fmt.Sprint(line.UID, " ", line.Address, " ", line.Port))
	}
	if got, want := strings.Join(said, ", "), "uid-shop 127.0.0.1 7000, uid-shop 127.0.0.1 80, uid-shop 10.244.1.2 80, uid-shop :: 81"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestConnectionsThatNobodyAcceptsShowInTheQueue(t *testing.T) {
	nodetest.Need(t, "nsenter")
	n, shop := startNode(t), newPod(t, "shop")
	n.follow(t, shop)
	listener := shop.listen(t, ":80")
	for range 3 {
		conn, err := shop.dial("127.0.0.1:80")
		must(t, err)
		defer conn.Close()
	}
	full := nodetest.Find(t, &n.got, func(q *lines.Queue) bool { return q.Waiting == 3 })
	if full.Pod != "shop" || full.Port != 80 || full.Limit < 3 {
		t.Errorf("got %+v", full)
	}
	must(t, listener.Close())
	nodetest.Find(t, &n.got, func(q *lines.Queue) bool { return q.Waiting == 0 && q.T > full.T })
}
