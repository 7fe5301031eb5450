package predict

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func briefCounts(counts []cell.Count) string {
	var words []string
	for _, c := range counts {
		word := fmt.Sprintf("%d:%d[%g,%g]", c.Step, c.Reaches, float64(c.Band.Lo), float64(c.Band.Hi))
		if c.Stays != nil {
			word += fmt.Sprintf("for%g", float64(c.For))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestTheReplicaCounts(t *testing.T) {
	own := func(replicas int, paced bool) Facts {
		return Facts{Subject: &record.Subject{Replicas: replicas, Autoscaler: &cell.Autoscaler{Own: "shop", Min: 2, Max: 5, Stabilization: 300 * cell.Second, Paced: paced}}}
	}
	const server, workload = "server: {replicas: 1}, fault: {kind: autoscale", "workload: {ref: deploy/shop}, fault: {kind: autoscale"
	for _, c := range []struct {
		spec  string
		facts Facts
		want  string
	}{
		{server, Facts{}, "1:3[0,OUT]for15 2:1[0,100]"},
		{server + ", resource: memory, stabilization: 60s", Facts{}, "1:3[0,OUT]for15 2:1[45,145]"},
		{server + ", loads: [{cpu: 160m}, {cpu: 500m, duration: 1m}]", Facts{}, "1:2[0,OUT] 2:3[0,OUT]for60 3:1[0,100]"},
		// Within the tolerances of the load and of the autoscaler, it may or may not scale.
		{server + ", loads: [{cpu: 120m}]", Facts{}, "2:1[0,170]"},
		{server + ", loads: [{memory: 1Gi}]", Facts{}, "1:1[0,170] 2:1[0,170]"},
		{workload, own(2, false), "1:3[0,130] 2:2[0,455]"},
		{workload, own(2, true), "1:3[0,730] 2:2[0,1055]"},
		{workload, own(5, false), ""},
	} {
		p := Derive(parse(t, c.spec+"}"), c.facts)
		if want := strings.ReplaceAll(c.want, "OUT", fmt.Sprint(float64(2*(70+podStart)))); briefCounts(p.Counts) != want {
			t.Errorf("%s: got %s, want %s", c.spec, briefCounts(p.Counts), want)
		}
		if got := brief(&p); got != "scales / none" && c.want != "" || got != "none" && c.want == "" {
			t.Errorf("%s: the requests are %s", c.spec, got)
		}
	}
}
