package arrivals

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

func TestOnlyTheProxysConnectsAndRequestsAreReported(t *testing.T) {
	nodetest.Need(t)
	// Of the loopback's addresses, only the first is the node's own.
	const pod, node, client, proxy = "127.0.0.2:8080", "127.0.0.1", "127.0.0.3", "127.0.0.4"
	listener, err := net.Listen("tcp", pod)
	if err != nil {
		t.Fatal(err)
	}
	var seen nodetest.Lines
	if err := newTap(seen.Emit).aim(t.Context(), wire.ArrivalScope{Pods: map[string]string{pod: "shop"}, Ignore: []string{client}}); err != nil {
		t.Fatal(err)
	}
	send := func(from, to string) {
		time.Sleep(2 * leastGap * time.Millisecond)
		if conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", to); err == nil {
			_, _ = conn.Write([]byte("GET"))
			_ = conn.Close()
		}
	}
	send(node, pod)
	send(client, pod)
	send(proxy, "127.0.0.2:9090")
	before := clock.Now()
	send(proxy, pod)
	_ = listener.Close()
	send(proxy, pod)
	after := clock.Now()

	var connects []bool
	for _, line := range nodetest.Await[*lines.Arrival](t, &seen, 3) {
		connects = append(connects, line.Connect)
		if line.Pod != "shop" || netip.MustParseAddrPort(line.From).Addr().String() != proxy || line.T < before || line.T > after+100 {
			t.Errorf("got %+v between %f and %f", line, before, after)
		}
	}
	if !slices.Equal(connects, []bool{true, false, true}) {
		t.Errorf("the connects are %v", connects)
	}
}

// segment is from 10.0.0.9:1 to 10.0.0.1:80.
func segment(sequence uint32, flags, payload byte) []byte {
	packet := []byte{0x45, 0, 0, 40 + payload, 0, 0, 0, 0, 64, 6, 0, 0, 10, 0, 0, 9, 10, 0, 0, 1, 0, 1, 0, 80}
	return append(binary.BigEndian.AppendUint32(packet, sequence), 0, 0, 0, 0, 0x50, flags, 0, 0, 0, 0, 0, 0)
}

func shopSieve() *sieve {
	s := newSieve()
	s.pods[netip.MustParseAddrPort("10.0.0.1:80")] = "shop"
	return s
}

func TestARetransmissionIsNoNewArrival(t *testing.T) {
	const syn, ack = 0x02, 0x10
	s := shopSieve()
	for i, step := range []struct {
		packet []byte
		isNew  bool
	}{
		{segment(1<<32-2, syn, 0), true}, {segment(1<<32-2, syn, 0), false}, {segment(1<<32-1, ack, 0), false},
		{segment(1<<32-1, ack, 10), true}, {segment(9, ack, 10), true}, {segment(1<<32-1, ack, 10), false},
		{segment(5, syn, 0), true},
	} {
		if got := s.sift(float64(i+1)*1000, step.packet); (got != nil) != step.isNew {
			t.Errorf("step %d gave %+v", i, got)
		}
	}
}

func FuzzSift(f *testing.F) {
	f.Add(segment(1, 2, 0))
	f.Fuzz(func(t *testing.T, packet []byte) {
		s := shopSieve()
		if s.sift(10, packet) != nil && s.sift(20, packet) != nil {
			t.Error("one packet arrived twice")
		}
	})
}
