package explain_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// stage makes up a run of a user's workload: pods a and b, and a client on each of the nodes
// one and two. The fault is at 0 ms. Pod c is the one that a scenario may add.
type stage struct {
	header *record.Header
	run    *record.Run
}

var (
	podIPs    = map[string]string{"a": "10.0.1.1", "b": "10.0.2.1", "c": "10.0.1.2"}
	podNodes  = map[string]string{"a": "three", "b": "two", "c": "one"}
	clientIPs = map[string]string{"one": "10.0.1.9", "two": "10.0.2.9"}
)

func newStage(fault string) *stage {
	c := cell.New("test")
	c.Spec.Server, c.Spec.Workload, c.Spec.Fault.Kind = nil, &cell.Workload{Ref: "deploy/shop"}, fault
	s := &stage{
		header: &record.Header{
			Format: record.Format, Cell: c, Cluster: record.Cluster{MinSyncPeriod: cell.Second},
			Subject: record.Subject{
				Namespace: "default", Workload: "deploy/shop", Service: "shop", Selector: map[string]string{"app": "shop"},
				Replicas: 2, Grace: 30 * cell.Second, Container: "app", Containers: []record.Container{{Name: "app"}},
			},
		},
		run: &record.Run{Opening: record.Opening{Start: -5000}, Closing: record.Closing{End: 100_000, Acts: record.Acts{Fault: new(0.0)}}},
	}
	for _, name := range []string{"a", "b"} {
		s.run.Replicas = append(s.run.Replicas, record.Replica{Pod: name, Node: podNodes[name], IP: podIPs[name], Port: 8080})
		s.pod(-9000, name, "ADDED", false).listens(-8000, name, 8080, true)
	}
	for _, node := range []string{"one", "two"} {
		s.run.Clients = append(s.run.Clients, record.Replica{Pod: "client-" + node, Node: node, IP: clientIPs[node]})
	}
	return s.routes(-7000, "a b")
}

func at(t float64) lines.Head { return lines.Head{T: t} }

func (s *stage) add(more ...lines.Line) *stage {
	s.run.Lines = append(s.run.Lines, more...)
	return s
}

// without takes out the lines of some kinds.
func (s *stage) without(kinds ...string) *stage {
	s.run.Lines = slices.DeleteFunc(s.run.Lines, func(line lines.Line) bool { return slices.Contains(kinds, line.Kind()) })
	return s
}

func (s *stage) set(change func(*record.Header)) *stage {
	change(s.header)
	return s
}

func (s *stage) pod(t float64, name, change string, deleting bool) *stage {
	return s.add(&lines.Pod{Head: at(t), Type: change, Name: name, UID: name, IP: podIPs[name], Node: podNodes[name], Deleting: deleting, Labels: s.header.Subject.Selector})
}

func (s *stage) deletes(t float64, name string) *stage { return s.pod(t, name, "MODIFIED", true) }

func (s *stage) listens(t float64, pod string, port int, open bool) *stage {
	return s.add(&lines.Listener{Head: at(t), Process: lines.Process{Pod: pod}, Port: port, Open: open})
}

func (s *stage) closes(t float64, pod string) *stage { return s.listens(t, pod, 8080, false) }

func (s *stage) signals(t float64, container, signal string) *stage {
	return s.add(&lines.Signal{Head: at(t), Process: lines.Process{Pod: "a", Container: container}, Signal: signal})
}

func (s *stage) exits(t float64, container string) *stage {
	return s.add(&lines.Exit{Head: at(t), Process: lines.Process{Pod: "a", Container: container}})
}

// stops has pod a exit at its stop signal.
func (s *stage) stops(t float64) *stage {
	return s.signals(t, "app", "SIGTERM").closes(t+2, "a").exits(t+3, "app")
}

func (s *stage) lists(t float64, pods string) *stage {
	slice := &lines.Slice{Head: at(t), Service: "shop"}
	for _, name := range strings.Fields(pods) {
		slice.Endpoints = append(slice.Endpoints, lines.Endpoint{IP: podIPs[name], Port: 8080, Ready: true, Pod: name})
	}
	return s.add(slice)
}

func (s *stage) rules(t float64, node, pods string) *stage {
	rules := &lines.Rules{Head: at(t), Prev: &t, Node: node}
	for _, name := range strings.Fields(pods) {
		rules.Backends = append(rules.Backends, podIPs[name]+":8080")
	}
	return s.add(rules)
}

// routes changes the EndpointSlice, which the nodes follow after 600 and 650 ms.
func (s *stage) routes(t float64, pods string) *stage {
	return s.lists(t, pods).rules(t+600, "one", pods).rules(t+650, "two", pods)
}

// leaves deletes pod a at 0 ms. The nodes drop it at 610 and 660 ms.
func (s *stage) leaves() *stage { return s.deletes(0, "a").routes(10, "b") }

func (s *stage) harms(op, on, node string, from, to float64) *stage {
	return s.add(&lines.Act{Head: at(from), Op: op, On: on, Node: node}, &lines.Act{Head: at(to), End: to, Op: "undo-" + op, On: on, Node: node})
}

// dials adds the line that shows where a connection from node one went.
func (s *stage) dials(t float64, port int, pod string) *stage {
	return s.add(&lines.Connection{Head: at(t), Node: "one", From: fmt.Sprint(clientIPs["one"], ":", port), Backend: podIPs[pod] + ":8080"})
}

// ending is how a request ends.
type ending struct {
	outcome lines.Outcome
	error   string
	after   float64
}

var (
	answers       = ending{lines.OK, "", 1}
	isRefused     = ending{lines.Refused, "connect: connection refused", 1}
	neverConnects = ending{lines.Timeout, "connect: timed out", 2000}
	timesOut      = ending{lines.Timeout, "read: timed out", 2000}
	gets500       = ending{"status-500", "", 1}
	gets502       = ending{"status-502", "", 1}
	gets503       = ending{"503", "", 1}
)

func isReset(after float64) ending {
	return ending{lines.Reset, "read: connection reset by peer", after}
}
func isClosed(after float64) ending { return ending{lines.Reset, "read: closed by the server", after} }
func isCut(after float64) ending    { return ending{lines.Truncated, "body: closed by the server", after} }

func (s *stage) request(t float64, port int, end ending) *lines.Request {
	s.run.Requests = append(s.run.Requests, lines.Request{
		Head: at(t), Duration: end.after, Outcome: end.outcome, Error: end.error, Client: "client-one", Node: "one", LocalPort: port,
	})
	return &s.run.Requests[len(s.run.Requests)-1]
}

// fresh sends a request from node one on a new connection, to a pod or, with no name, to none that the record shows.
func (s *stage) fresh(t float64, pod string, end ending) *stage {
	port := 20000 + len(s.run.Requests)%40000
	if request := s.request(t, port, end); strings.HasPrefix(end.error, "connect") {
		request.Connect = end.after
	} else {
		request.Connect = 0.2
	}
	if pod != "" {
		s.dials(t+0.1, port, pod)
	}
	return s
}

// kept sends a request on a connection to pod a that was opened before the fault.
func (s *stage) kept(t float64, end ending) *stage {
	s.header.Cell.Spec.Clients.Connections = 1
	s.request(t, 19000, end).Reused = true
	return s.dials(-4000, 19000, "a")
}
