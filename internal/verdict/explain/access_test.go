package explain

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// sidecarRun has one 503, at 1050 on port 20001. The pod shop-a is deleted at 1000, and stops listening at 1010.
func sidecarRun(logged ...lines.Line) (*record.Header, *record.Run) {
	header := &record.Header{Cell: cell.New("mesh"), Cluster: record.Cluster{Mesh: "sidecar"}}
	header.Subject = record.Subject{Service: "shop", Selector: map[string]string{"app": "shop"}, Container: "app"}
	run := &record.Run{Requests: []lines.Request{{Head: lines.Head{T: 1050}, Duration: 30, Outcome: "503", Client: "client-0", Node: "w1", LocalPort: 20001, Reused: true}}}
	run.End, run.Acts.Fault = 3000, new(1000.0)
	run.Replicas = []record.Replica{{Pod: "shop-a", IP: "10.0.0.1", Port: 8080}, {Pod: "shop-b", IP: "10.0.0.2", Port: 8080}}
	listener := lines.Listener{Head: lines.Head{T: 1010}, Process: lines.Process{Pod: "shop-a"}, Port: 8080}
	opened := listener
	opened.T, opened.Open = -1, true
	run.Lines = append([]lines.Line{
		&lines.Hosts{Rules: lines.Rules{Node: "w1", Backends: []string{"10.0.0.1:8080", "10.0.0.2:8080"}}},
		&lines.Pod{Head: lines.Head{T: 1000}, Name: "shop-a", IP: "10.0.0.1", Deleting: true, Labels: header.Subject.Selector},
		&opened, &listener,
		&lines.Hosts{Rules: lines.Rules{Head: lines.Head{T: 1150}, Node: "w1", Backends: []string{"10.0.0.2:8080"}}},
	}, logged...)
	return header, run
}

func accessLine(flags, upstream string) *lines.Access {
	return &lines.Access{Head: lines.Head{T: 1049}, Duration: 29, Pod: "client-0", Code: 503, Flags: flags, Attempts: 3, From: "10.0.9.9:20001", Upstream: upstream}
}

func TestResponseFlagsNameThePodAndTheCause(t *testing.T) {
	for _, test := range []struct{ flags, upstream, cause, evidence string }{
		{"UF,URX", "10.0.0.1:8080", "listener-closed-before-rules", "logged UF (the connect failed) and URX (no retry was left) after 3 attempts"},
		{"UF,URX", "10.0.0.2:8080", "sidecar-lost-the-pod", "got 503. The client's sidecar logged UF"},
		{"UC", "10.0.0.2:8080", "sidecar-lost-the-pod", "UC (the pod's side closed"},
		{"UT", "10.0.0.2:8080", "sidecar-timeout", "UT"},
		{"UO", "", "sidecar-circuit-breaker", "UO"},
		{"NR", "", "sidecar-no-route", "NR"},
		{"FI", "", "sidecar-injected-fault", "FI"},
		{"UH", "", "sidecar-no-healthy-host", "UH"},
	} {
		if got := Run(history.New(sidecarRun(accessLine(test.flags, test.upstream)))).Causes[0]; got.Name != test.cause || !strings.Contains(got.Evidence, test.evidence) {
			t.Errorf("%s to %q: got %s: %s", test.flags, test.upstream, got.Name, got.Evidence)
		}
	}
}

func TestAnotherRequestsLogLineExplainsNothing(t *testing.T) {
	for what, change := range map[string]func(*lines.Access){
		"client": func(a *lines.Access) { a.Pod = "client-1" },
		"port":   func(a *lines.Access) { a.From = "10.0.9.9:20002" },
		"start":  func(a *lines.Access) { a.T -= 20 },
		"end":    func(a *lines.Access) { a.Duration = 900 },
		"side":   func(a *lines.Access) { a.Inbound = true },
	} {
		other := accessLine("UO", "")
		change(other)
		if got := Run(history.New(sidecarRun(other))).Causes[0]; strings.Contains(got.Evidence, "UO") {
			t.Errorf("with another %s: %+v", what, got)
		}
	}
}

func TestARetryThatSavedARequestIsAWarning(t *testing.T) {
	saved := accessLine("", "10.0.0.2:8080")
	saved.Code = 200
	var summary Summary
	summary.Add(Run(history.New(sidecarRun(saved, accessLine("UO", "")))))
	if got := strings.Join(summary.Warnings(), "\n"); !strings.Contains(got, "saved 1 of the requests") {
		t.Errorf("got %q", got)
	}
}
