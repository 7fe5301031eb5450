package inject

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// seamLimit is how long the server may take to answer.
const seamLimit = 3 * time.Second

func checkSeam(fault wire.NodeFault) error {
	switch fault.Seam {
	case wire.SeamStall, wire.SeamCannotServe, wire.SeamFalseAlarm, wire.SeamLiveness:
		return nil
	}
	return fmt.Errorf("the built-in server has no seam %q", fault.Seam)
}

// seam lasts as long as a connection, so it ends with a killed agent and needs no restore.
type seam struct {
	plain
	at   *site
	conn net.Conn
	held bool
}

func planSeam(s *site) (harm, error) { return &seam{at: s}, nil }

func (s *seam) stage() error {
	server, err := s.at.Container.First()
	if err != nil {
		return err
	}
	if s.conn, err = net.DialTimeout("unix", server.Path(wire.SeamSocket), seamLimit); err != nil {
		return fmt.Errorf("only the built-in server has the seam %q: %w", s.at.fault.Seam, err)
	}
	return nil
}

func (s *seam) apply() error {
	_ = s.conn.SetDeadline(time.Now().Add(seamLimit))
	if _, err := fmt.Fprintln(s.conn, s.at.fault.Seam); err != nil {
		return fmt.Errorf("ask the server for the seam: %w", err)
	}
	answer, err := bufio.NewReader(io.LimitReader(s.conn, 256)).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the server did not confirm the seam: %w", err)
	}
	if s.held = answer == "ok\n"; !s.held {
		return fmt.Errorf("the server refused the seam: %q", answer)
	}
	return nil
}

func (s *seam) lift() error { return s.conn.Close() }

func (s *seam) finish() evidence {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	if !s.held {
		return evidence{words: "the server did not confirm the seam"}
	}
	return evidence{effective: true, words: fmt.Sprintf("the server confirmed the seam %s", s.at.fault.Seam)}
}
