package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Client is the requests of one client.
type Client struct {
	// Name is the client's node, or its pod where a node has several clients.
	Name string

	pod       string
	requests  []*lines.Request // by start
	starts    []float64        // of requests, side by side in memory for searching
	durations []float32        // likewise
	failures  []float64        // the starts of those that failed
}

// Bucket sums up the requests that started in a stretch of time.
type Bucket struct {
	Requests, Failures int
	Slowest            float64
}

// Bucket sums up the requests that started at s.From or later, and before s.To.
func (c *Client) Bucket(s Span) Bucket {
	from, to := bounds(c.starts, s)
	firstFailure, lastFailure := bounds(c.failures, s)
	var slowest float32
	for _, duration := range c.durations[from:to] {
		if duration > slowest {
			slowest = duration
		}
	}
	return Bucket{Requests: to - from, Failures: lastFailure - firstFailure, Slowest: float64(slowest)}
}

// Started returns the requests that Bucket sums up. The caller must not change them.
func (c *Client) Started(s Span) []*lines.Request {
	from, to := bounds(c.starts, s)
	return c.requests[from:to]
}

func bounds(sorted []float64, s Span) (from, to int) {
	from, _ = slices.BinarySearch(sorted, s.From)
	to, _ = slices.BinarySearch(sorted, s.To)
	return from, max(from, to)
}

// indexRequests keeps the requests that the judge counts: those that started within the run.
func (t *Timeline) indexRequests(run *history.History) {
	byPod := map[string]*Client{}
	for i := range run.Requests {
		request := &run.Requests[i]
		if request.T < run.Start || !run.Open() && request.T > run.End {
			continue
		}
		client := byPod[request.Client]
		if client == nil {
			client = &Client{Name: cmp.Or(request.Node, request.Client), pod: request.Client}
			byPod[request.Client] = client
		}
		client.requests = append(client.requests, request)
		if request.Outcome != lines.OK {
			t.Failures = append(t.Failures, request)
		}
		t.To = max(t.To, request.T)
		t.Slowest = max(t.Slowest, request.Duration)
		t.Requests++
	}
	slices.SortStableFunc(t.Failures, byStart)

	sharing := map[string]int{}
	for _, client := range byPod {
		sharing[client.Name]++
	}
	for _, client := range byPod {
		if sharing[client.Name] > 1 {
			client.Name = client.pod
		}
		client.index()
		t.Clients = append(t.Clients, *client)
	}
	slices.SortFunc(t.Clients, func(a, b Client) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.pod, b.pod)) })
}

func (c *Client) index() {
	slices.SortFunc(c.requests, byStart)
	c.starts, c.durations = make([]float64, len(c.requests)), make([]float32, len(c.requests))
	for i, request := range c.requests {
		c.starts[i], c.durations[i] = request.T, float32(request.Duration)
		if request.Outcome != lines.OK {
			c.failures = append(c.failures, request.T)
		}
	}
}

// connectionLanes has one lane if a kept connection ended during the run.
func (s *scene) connectionLanes() []Lane {
	lane := Lane{Kind: ConnectionsLane}
	sockets := record.Of[*lines.Socket](&s.Run)
	slices.SortStableFunc(sockets, func(a, b *lines.Socket) int { return cmp.Compare(a.T, b.T) })
	for _, socket := range sockets {
		if socket.What == "close" {
			detail := fmt.Sprintf("closed at %s port %d", cmp.Or(socket.Node, socket.Client), socket.LocalPort)
			if socket.Error != "" {
				detail += ": " + socket.Error
			}
			lane.add(s.Start, Step{T: socket.T, Label: "closed", Detail: detail})
		}
	}
	if len(lane.Steps) == 0 {
		return nil
	}
	return []Lane{lane}
}

// cacheLanes has one lane if the clients read a cache. It gives the share of
// the reads that missed, for each second in which that moved by a tenth.
func (s *scene) cacheLanes() []Lane {
	if s.Header.Cell.Spec.Clients.Protocol != cell.Memcached {
		return nil
	}
	type reads struct{ all, missed, firstMiss float64 }
	bySecond := map[float64]reads{}
	for i := range s.Requests {
		if r := &s.Requests[i]; (r.Cache == lines.CacheHit || r.Cache == lines.CacheMiss) && r.T >= s.Start {
			second := s.Start + 1000*math.Floor((r.T-s.Start)/1000)
			found := bySecond[second]
			if found.all++; r.Cache == lines.CacheMiss {
				found.missed, found.firstMiss = found.missed+1, min(r.T, cmp.Or(found.firstMiss, r.T))
			}
			bySecond[second] = found
		}
	}
	lane, shown := Lane{Kind: CacheLane, Initial: Up}, 0.0
	for _, second := range slices.Sorted(maps.Keys(bySecond)) {
		found := bySecond[second]
		share := math.Ceil(100 * found.missed / found.all)
		if math.Abs(share-shown) < 10 && (share == 0) == (shown == 0) {
			continue
		}
		step := Step{T: cmp.Or(found.firstMiss, second), State: Unready, Label: fmt.Sprintf("%.0f%%", share), Detail: fmt.Sprintf("%.0f%% of the reads miss", share)}
		if shown = share; share == 0 {
			step.State = Up
		}
		lane.add(s.Start, step)
	}
	return []Lane{lane}
}

func byStart(a, b *lines.Request) int { return cmp.Compare(a.T, b.T) }

// FirstFailure returns the first request that failed of those that Bucket sums up, or nil.
func (c *Client) FirstFailure(s Span) *lines.Request {
	for _, request := range c.Started(s) {
		if request.Outcome != lines.OK {
			return request
		}
	}
	return nil
}
