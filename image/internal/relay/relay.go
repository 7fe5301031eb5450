// Package relay passes the built-in server's lines through the node's agent.
package relay

import (
	"context"
	"log/slog"
	"net"
	"os"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// maxLine is far above any line of the server.
const maxLine = 64 << 10

// Start emits each line that arrives on the datagram socket at path, until ctx ends.
func Start(ctx context.Context, path string, emit func(lines.Line)) error {
	_ = os.Remove(path) // left by the agent before
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path, Net: "unixgram"})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	go func() {
		buffer := make([]byte, maxLine)
		for {
			n, err := socket.Read(buffer)
			if err != nil {
				return
			}
			line, err := lines.Unmarshal(buffer[:n])
			if line == nil {
				slog.Warn("dropped an unreadable line of the server", "error", err)
				continue
			}
			emit(line)
		}
	}()
	return nil
}
