package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const unfinishedRequest = "POST / HTTP/1.1\r\nHost: lab\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n"

// begin leaves a request in its handler, waiting for one more byte.
func (p *pod) begin() net.Conn {
	conn := p.dial(p.on.traffic)
	fmt.Fprint(conn, unfinishedRequest)
	expect(p.t, "the interim status", readAnswer(p.t, conn).status, http.StatusContinue)
	return conn
}

func TestServesAnyPathAndPassesItsProbes(t *testing.T) {
	p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) { c.Server.Health.Interval, c.Server.Health.ReadyAfter = 3600*cell.Second, 3 })
	expect(t, "a request", p.get(p.on.traffic, "/any/path"), served)
	for _, probe := range []string{"/startup", "/readiness", "/liveness"} {
		expect(t, probe, p.get(p.on.probes, probe).status, http.StatusOK)
	}
	expect(t, "another path", p.get(p.on.probes, "/other").status, http.StatusNotFound)
	expect(t, "probe lines", len(emitted[*lines.Probe](p)), 3)
}

func TestTheHoldFailsReadinessAndStillServes(t *testing.T) {
	for lameDuck, want := range map[bool]answer{true: leaving, false: served} {
		p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) {
			c.Server.Shutdown.Hold, c.Server.LameDuck = cell.Duration(long), lameDuck
		})
		p.terminate()
		p.reached("drain", "fail readiness")
		expect(t, "readiness", p.get(p.on.probes, "/readiness").status, http.StatusServiceUnavailable)
		expect(t, "liveness", p.get(p.on.probes, "/liveness").status, http.StatusOK)
		expect(t, "a request", p.get(p.on.traffic, "/"), want)
	}
}

func TestIntakeStopsAfterTheHoldAndWorkInFlightFinishes(t *testing.T) {
	p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) { c.Server.Shutdown.Hold = 100 * cell.Millisecond })
	inFlight := p.begin()
	p.terminate()
	signal, intake := p.reached("exit", "stopping"), p.reached("drain", "stop intake")
	if signal.On != "exit.request" || intake.At-signal.At < 100 {
		t.Errorf("got %+v and %+v", signal, intake)
	}
	if _, err := net.Dial("tcp", p.on.traffic.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a new connection got %v", err)
	}
	fmt.Fprint(inFlight, "x")
	expect(t, "the request in flight", readAnswer(t, inFlight), leaving)
	expect(t, "the drain's end", p.reached("drain", "closed").On, "drained")
	<-p.exited
}

func TestTheDrainHasALimit(t *testing.T) {
	p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) { c.Server.Shutdown.Drain = 50 * cell.Millisecond })
	inFlight := p.begin()
	p.terminate()
	expect(t, "the drain's end", p.reached("drain", "closed").On, "drain limit")
	if _, err := inFlight.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Errorf("the request was not cut: %v", err)
	}
}

func TestIdleConnectionsClose(t *testing.T) {
	p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) { c.Server.IdleTimeout = 20 * cell.Millisecond })
	conn := p.begin()
	fmt.Fprint(conn, "x")
	readAnswer(t, conn)
	_, err := conn.Read(make([]byte, 1))
	expect(t, "the next read", err, io.EOF)
}

// openSession returns an h2c session whose settings have been exchanged.
func (p *pod) openSession() (net.Conn, *http2.Framer) {
	conn := p.dial(p.on.traffic)
	fmt.Fprint(conn, http2.ClientPreface)
	f := http2.NewFramer(conn, conn)
	must(p.t, f.WriteSettings())
	must(p.t, f.WritePing(false, [8]byte{}))
	awaitFrame(p.t, f, http2.FramePing)
	return conn, f
}

func awaitFrame(t *testing.T, f *http2.Framer, kind http2.FrameType) {
	t.Helper()
	for {
		frame, err := f.ReadFrame()
		must(t, err)
		if frame.Header().Type == kind {
			return
		}
	}
}

func TestAStallStopsRequestsProbesAndFramesButNotTheKernel(t *testing.T) {
	p := startPod(t, cell.H2C, nil)
	session, frames := p.openSession()
	answer, heal := p.seam(wire.SeamStall)
	expect(t, "the seam's answer", answer, "ok\n")

	request, probe := p.dial(p.on.traffic), p.dial(p.on.probes)
	fmt.Fprint(request, "GET / HTTP/1.1\r\nHost: lab\r\n\r\n")
	fmt.Fprint(probe, "GET /liveness HTTP/1.1\r\nHost: lab\r\n\r\n")
	must(t, frames.WritePing(false, [8]byte{1}))
	for name, conn := range map[string]net.Conn{"request": request, "probe": probe, "PING": session} {
		var err error
		must(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
		for conn == session && err == nil { // frames from before the stall may still come
			var frame http2.Frame
			if frame, err = frames.ReadFrame(); err == nil && frame.Header().Type == http2.FramePing {
				t.Fatal("a PING was answered during the stall")
			}
		}
		if _, err := conn.Read(make([]byte, 1)); !os.IsTimeout(err) {
			t.Fatalf("the %s moved during the stall: %v", name, err)
		}
		must(t, conn.SetReadDeadline(time.Now().Add(long)))
	}
	expect(t, "probe lines", len(emitted[*lines.Probe](p)), 0)

	heal()
	expect(t, "the request", readAnswer(t, request), served)
	expect(t, "the probe", readAnswer(t, probe).status, http.StatusOK)
	awaitFrame(t, frames, http2.FramePing)
	if stall := emitted[*lines.Stall](p); len(stall) != 2 || stall[0].Phase != "start" || *stall[1].Held < 300 {
		t.Errorf("got the lines %+v", stall)
	}
}

func TestALameDuckSendsGoAway(t *testing.T) {
	p := startPod(t, cell.H2C, nil)
	_, frames := p.openSession()
	p.seam(wire.SeamFalseAlarm)
	p.reached("readiness", "not ready")
	getRoot := []byte{0x82, 0x86, 0x84} // GET, http and / in HPACK's static table
	must(t, frames.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: getRoot, EndHeaders: true, EndStream: true}))
	awaitFrame(t, frames, http2.FrameGoAway)
}

func TestSeamsBeforeTheLatchTrips(t *testing.T) {
	p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) { c.Server.Health.UnreadyAfter = 1 << 30 })
	p.seam(wire.SeamFalseAlarm)
	expect(t, "under a false alarm", p.get(p.on.traffic, "/"), served)
	_, heal := p.seam(wire.SeamCannotServe)
	expect(t, "when it cannot serve", p.get(p.on.traffic, "/"), answer{http.StatusServiceUnavailable, "pod-a", "pod-a", false})
	heal()
	p.reached("seam cannot-serve", "off")
	expect(t, "after the heal", p.get(p.on.traffic, "/"), served)
	if answer, _ := p.seam("melt"); !strings.Contains(answer, `no seam "melt"`) {
		t.Errorf("an unknown seam got %q", answer)
	}
}

func TestGRPCCallsProbesAndGracefulStop(t *testing.T) {
	p := startPod(t, cell.GRPC, func(c *wire.ServerConfig) { c.Server.Health.DeadAfter = 0 })
	channel := func(listener net.Listener) *grpc.ClientConn {
		conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	traffic, probes := channel(p.on.traffic), healthpb.NewHealthClient(channel(p.on.probes))
	probe := func(service string) string {
		response, err := probes.Check(t.Context(), &healthpb.HealthCheckRequest{Service: service})
		must(t, err)
		return response.GetStatus().String()
	}
	call := func() codes.Code {
		var header metadata.MD
		_, err := healthpb.NewHealthClient(traffic).Check(t.Context(), nil, grpc.Header(&header))
		expect(t, "the pod header", strings.Join(header.Get("x-pod"), ""), "pod-a")
		return grpcstatus.Code(err)
	}
	expect(t, "liveness", probe("liveness"), "SERVING")
	_, heal := p.seam(wire.SeamLiveness)
	p.reached("liveness", "dead")
	expect(t, "liveness", probe("liveness"), "NOT_SERVING")
	expect(t, "startup", probe("startup"), "SERVING")
	expect(t, "a call", call(), codes.Unavailable)
	heal()
	eventually(t, "readiness", func() bool { return probe("readiness") == "SERVING" })

	inFlight, err := traffic.NewStream(t.Context(), &grpc.StreamDesc{}, healthpb.Health_Check_FullMethodName)
	must(t, err)
	expect(t, "a call", call(), codes.OK) // so the server has the earlier stream
	p.terminate()
	eventually(t, "the graceful stop", func() bool { return len(emitted[*lines.Stopping](p)) == 1 })
	must(t, inFlight.SendMsg(&healthpb.HealthCheckRequest{}))
	must(t, inFlight.RecvMsg(&healthpb.HealthCheckResponse{}))
	<-p.exited
}

// serveRedis answers every GET with nil while up is true, and is silent otherwise.
func serveRedis(t *testing.T, up *atomic.Bool) string {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			go func(conn net.Conn) {
				for words := bufio.NewScanner(conn); words.Scan(); {
					if reply := map[string]string{"hello": "-ERR unknown command\r\n", "get": "$-1\r\n"}[words.Text()]; up.Load() {
						fmt.Fprint(conn, reply)
					}
				}
			}(conn)
		}
	}()
	return listener.Addr().String()
}

func TestASilentRedisFailsRequestsAndThenReadiness(t *testing.T) {
	for _, gates := range []bool{true, false} {
		var up atomic.Bool
		up.Store(true)
		p := startPod(t, cell.HTTP1, func(c *wire.ServerConfig) {
			c.RedisAddress, c.Server.Redis = serveRedis(t, &up), &cell.Redis{Gates: gates, Timeout: 300 * cell.Millisecond}
		})
		works := func() bool { return p.get(p.on.traffic, "/") == served }
		eventually(t, "a request to succeed", works)
		up.Store(false)
		expect(t, "a request", p.get(p.on.traffic, "/").status, http.StatusServiceUnavailable)
		if gates {
			p.reached("readiness", "not ready")
		}
		expect(t, "ready", p.health.status().ready, !gates)
		up.Store(true)
		eventually(t, "the recovery", works)
	}
}

func TestTheRelayKeepsLinesUntilTheAgentListens(t *testing.T) {
	dir, err := os.MkdirTemp("", "relay") // t.TempDir is too long for a socket
	must(t, err)
	defer os.RemoveAll(dir)
	r := newRelay(filepath.Join(dir, "s"))
	defer r.close()
	for i := range 50 { // more than the kernel queues
		r.emit(&lines.App{What: fmt.Sprint(i)})
	}
	time.Sleep(10 * time.Millisecond)
	agent, err := net.ListenPacket("unixgram", r.path)
	must(t, err)
	defer agent.Close()
	must(t, agent.SetDeadline(time.Now().Add(long)))
	for i := range 50 {
		datagram := make([]byte, 1024)
		n, _, err := agent.ReadFrom(datagram)
		must(t, err)
		line, err := lines.Unmarshal(datagram[:n])
		must(t, err)
		expect(t, "a line", line.(*lines.App).What, fmt.Sprint(i))
	}
}
