package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// A load goes out in portions that overlap. Each takes a new connection, so the Service
// shares them out, and a new replica has its share once the old portions have expired.
const (
	portionEvery = 50 * time.Millisecond
	portionLife  = 2 * time.Second
	livePortions = int(portionLife / portionEvery)
)

// spreader keeps the built-in server's replicas supplied with one load.
type spreader struct {
	mu   sync.Mutex
	stop context.CancelFunc
}

func (s *spreader) consume(_ context.Context, order wire.Consumption) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
	}
	load := order.Load
	if load.CPU == 0 && load.Memory == 0 && load.Metric == 0 {
		return nil
	}
	portion, err := json.Marshal(wire.Portion{
		Millicores: float64(load.CPU) / float64(livePortions), Bytes: int(load.Memory) << 20 / livePortions,
		Metric: load.Metric / float64(livePortions), For: cell.Duration(portionLife),
	})
	if err != nil {
		return err
	}
	var life context.Context
	life, s.stop = context.WithCancel(context.Background())
	go spread(life, "http://"+order.Address+wire.PortionPath, portion)
	return nil
}

func spread(ctx context.Context, url string, portion []byte) {
	sender := http.Client{Timeout: portionLife, Transport: &http.Transport{DisableKeepAlives: true}}
	for due := time.Now(); wait.For(ctx, time.Until(due)) == nil && ctx.Err() == nil; due = due.Add(portionEvery) {
		go func() {
			// A portion that is lost shows in the cgroups, by which the load is judged.
			if answer, err := sender.Post(url, "application/json", bytes.NewReader(portion)); err == nil {
				_ = answer.Body.Close()
			}
		}()
	}
}
