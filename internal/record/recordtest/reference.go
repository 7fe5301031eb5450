package recordtest

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// reference writes the reference's formats. It shares no type with their reader,
// so that a mistake in one does not hide the same mistake in the other.
type reference struct {
	// bare is true for format /1, in which a band has no unit.
	bare bool
}

// object is a JSON object whose values are already encoded.
type object map[string]json.RawMessage

func encode(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func (o object) with(key string, value any) object {
	o[key] = encode(value)
	return o
}

func (o object) withIf(wanted bool, key string, value any) object {
	if wanted {
		o.with(key, value)
	}
	return o
}

func parse(text string) (o object) {
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		panic(err)
	}
	return o
}

const (
	second = `{"value":1,"unit":"s"}`
	probe  = `{"period":` + second + `,"threshold":3,"timeout":` + second + `}`
	// unjudged is the part of a cell on which no verdict rests.
	unjudged = `{"id":"T07.1","template":"T07","substitutes":null,"mode":"iptables","workers":2,"declaration":null,
		"pod":{"replicas":2,"grace":` + second + `,"preStop":` + second + `,"readiness":` + probe + `,"liveness":` + probe + `,"startup":null}}`
)

func (r reference) record(format string, header *record.Header, runs []*record.Run) []byte {
	spec := header.Cell.Spec
	workload := parse(`{"every":{"value":20,"unit":"ms"},"timeout":`+second+`}`).withIf(spec.Clients.Kept() > 0, "connections", spec.Clients.Kept())
	c := parse(unjudged).with("name", header.Cell.Metadata.Name).with("trigger", object{}.with("kind", spec.Fault.Kind)).
		with("workload", workload).with("prediction", r.prediction(spec.Expect)).with("calibrates", spec.Calibrates).with("runs", spec.Runs).
		withIf(spec.Cluster.Mesh != "", "mesh", object{}.with("flavor", spec.Cluster.Mesh).with("mode", spec.Cluster.Mesh))
	list := []object{}
	for _, run := range runs {
		list = append(list, referenceRun(run))
	}
	return fmt.Appendf(nil, `{"format":%q,"cell":%s,"runs":%s,"manifests":[],"loads":[],`+
		`"verdict":{"decision":"void","counted":0,"voided":0,"failed":0,"median":null,"why":"","checks":[]},"at":"2026-01-02T03:04:05.000Z"}`,
		format, encode(c), encode(list))
}

func referenceRun(run *record.Run) object {
	replica := func(r record.Replica) object {
		return object{}.with("pod", r.Pod).with("node", r.Node).with("ip", r.IP).with("version", r.Version)
	}
	var target object
	if run.Target != nil {
		target = replica(*run.Target)
	}
	replicas, encoded := []object{}, []json.RawMessage{}
	for _, r := range run.Replicas {
		replicas = append(replicas, replica(r))
	}
	for _, line := range sampletest.Lines(run) {
		text, err := lines.Marshal(line)
		if err != nil {
			panic(err)
		}
		encoded = append(encoded, text)
	}
	return parse(`{"paused":null,"dropped":{}}`).withIf(run.Paused != "", "paused", run.Paused).
		with("env", run.Env).with("index", run.Index).with("warmup", run.Warmup).with("start", run.Start).with("end", run.End).
		with("acts", run.Acts).with("target", target).with("replicas", replicas).with("void", run.Void).with("lines", encoded)
}

func (r reference) amount(seconds cell.Seconds) json.RawMessage {
	if r.bare {
		return encode(float64(seconds))
	}
	return encode(object{}.with("value", float64(seconds)).with("unit", "s"))
}

func (r reference) band(band *cell.Band) object {
	if band == nil {
		return nil
	}
	return object{"lo": r.amount(band.Lo), "hi": r.amount(band.Hi)}
}

func (r reference) edge(edge *cell.Edge) object {
	if edge == nil {
		return nil
	}
	return object{}.with("from", edge.From).with("band", r.band(&edge.Band))
}

func (r reference) prediction(p *cell.Prediction) object {
	o := object{}.with("kind", p.Kind).with("why", p.Why).withIf(p.Outcomes != nil, "outcomes", p.Outcomes).withIf(p.Flaps, "flaps", true)
	inner := "window"
	switch p.Kind {
	case cell.Window:
		o.with("nodes", "all").withIf(p.PausedOnly, "nodes", "paused").with("start", r.edge(p.Start)).with("end", r.edge(p.End)).
			with("certain", p.Certain).withIf(p.Each, "each", true).withIf(p.Propagation != nil, "propagation", r.band(p.Propagation))
		reset := cmp.Or(p.AfterReset, &cell.AfterReset{})
		o.withIf(p.AfterReset != nil, "afterReset", object{"life": r.amount(reset.Life)}.with("outcome", reset.Outcome))
	case cell.Ends:
		o.with("from", p.From).with("band", r.band(p.Band)).withIf(p.Tunnel, "of", "tunnel").withIf(p.Answer != nil, "answer", r.band(p.Answer))
	case cell.Removal, cell.Leaves, cell.Restarts:
		o.with("band", r.band(p.Band))
	case cell.Stays:
		inner = "failures"
	}
	if p.Failures != nil {
		o.with(inner, r.prediction(p.Failures))
	}
	return o
}
