package inject

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

func TestFaultEndsWhenItsPluginHasGone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.pod("shop")
	server := wire.NewServer(wire.NewLog("agent"), clock.Now)
	r.host.silence, r.host.patience = server.Silence, silenceLimit
	r.startAgent()
	r.agent.handle(server)
	connect := func() *wire.Conn {
		conn, err := wire.Dial(t.Context(), func(context.Context) (io.ReadWriteCloser, error) {
			near, far := net.Pipe()
			go server.Serve(t.Context(), far)
			return near, nil
		}, func([]json.RawMessage) {})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return conn
	}

	plugin := connect()
	_, err := wire.Call(t.Context(), plugin, wire.Inject, wire.NodeFault{ID: "1", Op: wire.OpStop, Containers: on(shop), For: long})
	r.must(err)
	r.awaitStopped(shop, 1)
	if left, err := wire.Call(t.Context(), plugin, wire.Leftovers, wire.None{}); err != nil || len(left) != 1 || left[0].ID != "1" {
		t.Errorf("leftovers: got %v, %v", left, err)
	}
	plugin.Close()
	r.awaitWhole()
	r.awaitStopped(shop, 0)

	undone, err := wire.Call(t.Context(), connect(), wire.Undo, "1")
	if err != nil || undone.Early != errSilence.Error() || !undone.Effective {
		t.Errorf("the next plugin is told %+v, %v", undone, err)
	}
}
