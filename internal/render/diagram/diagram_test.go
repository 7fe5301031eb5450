package diagram

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// system has the hops FROM>TO, where an empty caller is the clients, and NAME@NAMESPACE lies outside the usual one.
func system(hops ...string) *record.Header {
	h := &record.Header{System: &record.System{}}
	h.Cell.Spec.Workload = &cell.Workload{}
	party := func(text string) (p record.Party) {
		if p.Workload, p.Namespace, _ = strings.Cut(text, "@"); text != "" {
			h.System.Workloads = append(h.System.Workloads, record.Subject{Namespace: p.Namespace, Workload: p.Workload})
		}
		return p
	}
	for _, text := range hops {
		from, to, _ := strings.Cut(text, ">")
		h.System.Hops = append(h.System.Hops, record.Hop{From: party(from), To: party(to), DNS: to == "dns"})
	}
	return h
}

func broke(from, to string, failures int) explain.Cause {
	return explain.Cause{Hop: explain.Hop{From: from, To: to}, Failures: failures}
}

func TestLines(t *testing.T) {
	old := &record.Header{Subject: record.Subject{Workload: "api"}}
	old.Cell.Spec.Workload = &cell.Workload{Via: "svc/front", Dependency: "data/redis"}
	far := broke("front", "api", 2)
	far.Workload, far.Namespace = "api", "b"
	for name, c := range map[string]struct {
		header *record.Header
		causes []explain.Cause
		want   string
	}{
		"a chain":             {system(">front", "front>api", "api>dns"), nil, "clients → front → api"},
		"causes add up":       {system(">front", "front>api"), []explain.Cause{broke("front", "api", 1000), broke("front", "api", 5)}, "clients → front ─[✗ 1,005 failed]→ api"},
		"DNS, once it breaks": {system(">api", "api>dns"), []explain.Cause{broke("api", "dns", 3)}, "clients → api ─[✗ 3 failed]→ dns"},
		"a cycle":             {system(">a", "a>b", "b>a"), nil, "clients → a → b → a"},
		"within a pod":        {system(">a", "a>a"), []explain.Cause{broke("a", "a", 1)}, "clients → a ─[✗ 1 failed]→ a itself"},
		"an older record":     {old, nil, "clients → svc/front → api → svc/redis"},
		"the built-in server": {&record.Header{}, nil, ""},
		"a name used twice": {system(">front", "front>api@a", "front>api@b"), []explain.Cause{far},
			"clients\n└─→ front\n    ├─→ api\n    └─[✗ 2 failed]→ api in b"},
	} {
		if got := strings.Join(Of(c.header, c.causes).Lines(60), "\n"); got != c.want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestALargeSystemIsShortenedButKeepsItsBrokenHop(t *testing.T) {
	hops := []string{">front"}
	for i := range 100 {
		hops = append(hops, fmt.Sprint("front>api", i))
	}
	lines := Of(system(hops...), []explain.Cause{broke("front", "api99", 7)}).Lines(60)
	if tail := strings.Join(lines[len(lines)-2:], "\n"); len(lines) != mostHops+2 || tail != "    └─[✗ 7 failed]→ api99\nand 61 more hops" {
		t.Errorf("%d lines end with\n%s", len(lines), tail)
	}
}
