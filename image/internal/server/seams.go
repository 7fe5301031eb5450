package server

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var knownSeams = []wire.Seam{wire.SeamStall, wire.SeamCannotServe, wire.SeamFalseAlarm, wire.SeamLiveness}

// seams counts the connections that hold each seam open.
type seams struct {
	mu         sync.RWMutex
	holders    map[wire.Seam]int
	stallStart float64
}

func (s *seams) active(seam wire.Seam) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.holders[seam] > 0
}

func (a *app) serveSeams(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go a.holdSeam(conn)
	}
}

// holdSeam keeps a seam in force for as long as conn lives, so it cannot outlast the agent.
func (a *app) holdSeam(conn net.Conn) {
	defer conn.Close()
	name, err := bufio.NewReader(conn).ReadSlice('\n')
	if err != nil {
		return
	}
	seam := wire.Seam(strings.TrimSpace(string(name)))
	if !slices.Contains(knownSeams, seam) {
		fmt.Fprintf(conn, "the server has no seam %q\n", seam)
		return
	}
	a.enterSeam(seam)
	defer a.leaveSeam(seam)
	fmt.Fprintln(conn, "ok")
	_, _ = io.Copy(io.Discard, conn)
}

func (a *app) enterSeam(seam wire.Seam) {
	s := &a.seams
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders == nil {
		s.holders = map[wire.Seam]int{}
	}
	if s.holders[seam]++; s.holders[seam] > 1 {
		return
	}
	if seam != wire.SeamStall {
		a.transition("seam "+string(seam), "off", "on", "order")
		return
	}
	head := stamp()
	a.gate.shut()
	s.stallStart = head.T
	a.emit(&lines.Stall{Head: head, Pod: a.pod, Phase: "start"})
}

func (a *app) leaveSeam(seam wire.Seam) {
	s := &a.seams
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders[seam]--; s.holders[seam] > 0 {
		return
	}
	if seam != wire.SeamStall {
		a.transition("seam "+string(seam), "on", "off", "order")
		return
	}
	head := stamp()
	held := math.Round((head.T-s.stallStart)*1000) / 1000
	a.emit(&lines.Stall{Head: head, Pod: a.pod, Phase: "end", Held: &held})
	a.gate.open()
}
