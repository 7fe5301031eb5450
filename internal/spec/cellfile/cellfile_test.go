package cellfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func names(cells []cell.Cell) string {
	var all []string
	for _, c := range cells {
		all = append(all, c.Metadata.Name)
	}
	return strings.Join(all, " ")
}

func TestVersion1StillReads(t *testing.T) {
	const s, ms = cell.Second, cell.Millisecond
	sample := cell.New("sample.nftables")
	sample.Metadata.Description = "The built-in server, with a stated prediction."
	spec, server := &sample.Spec, sample.Spec.Server
	spec.Cluster = cell.Cluster{Dataplane: "nftables", Workers: 2, MinSyncPeriod: 2 * s}
	server.Replicas, server.PreStop, server.Readiness.Period, server.Shutdown.Hold = 3, s, s, 0
	server.Health.Jitter, server.Health.DeadImpliesUnready, server.Redis = 0.1, false, &cell.Redis{Gates: true, Timeout: 2 * s}
	spec.Clients.Protocol, spec.Clients.Rate = cell.H2C, 12.5
	spec.Clients.SessionCheck = &cell.SessionCheck{Idle: 250 * ms, Timeout: 500 * ms}
	spec.Fault = faults.Spec{Kind: "blackhole", Duration: 4 * s, Flaps: []faults.Flap{{Rest: 5 * s, Duration: 2 * s}}}
	spec.Expect = &cell.Prediction{Kind: cell.Removal, Band: &cell.Band{Lo: 1.4, Hi: 5}, Failures: &cell.Prediction{
		Kind: cell.Window, Outcomes: []lines.Outcome{"503", lines.Timeout},
		Start: &cell.Edge{From: cell.FromFault, Band: cell.Band{Hi: 0.02}}, End: &cell.Edge{From: cell.FromHeal, Band: cell.Band{Lo: -2, Hi: 3}},
	}}
	spec.Runs, spec.Warmups = 3, 1

	shop := cell.New("shop")
	shop.Spec.Server, shop.Spec.Fault.Kind = nil, "rolling-update"
	shop.Spec.Workload = &cell.Workload{Ref: "deploy/shop", Port: "8080", Manifests: []string{filepath.Join("testdata", "shop")}}
	shop.Spec.Clients.Method, shop.Spec.Clients.Headers, shop.Spec.Clients.Accept = "POST", []string{"Content-Type: text/plain"}, []string{"204"}

	scaled := cell.New("scaled")
	scaled.Spec.Server.Replicas, scaled.Spec.Server.Controller, scaled.Spec.Server.MinReady = 1, "ReplicaSet", 2*cell.Second
	scaled.Spec.Fault = faults.Spec{
		Kind: "autoscale", Loads: []faults.Load{{CPU: 500, Memory: 64, Metric: 7}, {Rate: 100, Duration: 60 * cell.Second}},
		MaxReplicas: 4, Resource: "memory", Utilization: 80, Stabilization: 30 * cell.Second,
	}
	scaled.Spec.Expect = &cell.Prediction{Kind: cell.Scales, Counts: []cell.Count{{Step: 1, Reaches: 3, Band: &cell.Band{Hi: 60}, Stays: &cell.Range{Min: 3, Max: 4}, For: 15}}}

	cache := cell.New("cache")
	cache.Spec.Server, cache.Spec.Workload, cache.Spec.Fault.Kind = nil, &cell.Workload{Ref: "sts/cache"}, "oom-kill"
	cache.Spec.Clients.Protocol, cache.Spec.Clients.Keys = cell.Memcached, 100
	cache.Spec.Clients.Route = &cell.Rule{Replicated: []cell.Rule{{Sharded: []cell.Rule{{}}}, {Service: "far/cache", Port: "11211"}}}
	cache.Spec.Expect = &cell.Prediction{Kind: cell.Keys, Lost: &cell.Range{Max: 10}}

	cells, err := Load("testdata/v1.yaml")
	if err != nil || names(cells) != "sample.iptables sample.nftables shop scaled cache" {
		t.Fatalf("got %s, %v", names(cells), err)
	}
	if diff := cmp.Diff([]cell.Cell{sample, shop, scaled, cache}, cells[1:]); diff != "" {
		t.Error(diff)
	}
}

func TestAllMistakesComeAtOnceWithTheirLines(t *testing.T) {
	_, err := Parse("bad.yaml", []byte(`spec:
  replicas: 3
  server:
    preStop: 2
    grace: 1500ms
    readinessProbe:
      periodSeconds: 1
    lameDuck: maybe
  clints: {rate: 10}
  fault:
    kind: pod-deletion
    duration: 3s
  runs: 4
  runs: 2.5
matrix:
  clients.protocol: [http1, h3]
`))
	want := `bad.yaml:2: unknown key "replicas" in spec: did you mean server: {replicas: ...}?
bad.yaml:4: spec.server.preStop: "2" is not a duration: write a number with a unit, such as 2s or 150ms
bad.yaml:5: spec.server.grace: Kubernetes takes only whole seconds here, not 1.5s
bad.yaml:7: unknown key "periodSeconds" in spec.server.readinessProbe: did you mean period?
bad.yaml:8: spec.server.lameDuck: "maybe" is neither true nor false
bad.yaml:9: unknown key "clints" in spec: did you mean clients?
bad.yaml:12: spec.fault.duration: pod-deletion has no setting duration: leave it out
bad.yaml:14: the key "runs" is already in spec, at line 13
bad.yaml:14: spec.runs: "2.5" is not a whole number
bad.yaml:16: spec.clients.protocol: "h3" is not one of http1, h2c, grpc, tcp, websocket, sse, memcached`
	if err == nil {
		t.Fatal("no error")
	}
	if diff := cmp.Diff(want, err.Error()); diff != "" {
		t.Error(diff)
	}
}

func TestFilesThatAreNoCell(t *testing.T) {
	const fault = "spec: {fault: {kind: crash}}\n"
	for text, want := range map[string]string{
		"# nothing\n":                              "there is no cell in it",
		"spec:\n\tfault: {}\n":                     "f.yaml:2: not valid YAML",
		"apiVersion: apps/v1\nkind: Deployment\n":  "kubectl lab lint -f",
		"apiVersion: kubectl-lab/v2\nnew: thing\n": `reads kubectl-lab/v1, not "kubectl-lab/v2"`,
		"- a\n":                                 "write a mapping",
		"spec: {}\n":                            "name a fault",
		fault + "---\n" + fault:                 "f.yaml:3: the name f is taken by the cell at line 1",
		fault + "matrix: {runs: []}":            "a list of values",
		fault + "matrix: {server.replica: [1]}": "did you mean replicas?",
		fault + "metadata: {name: ../up}":       "is not a name",
		"spec: {expect: &e {failures: *e}}":     "contains itself through an alias",
		fault + "matrix: {a: &a [1,2,3,4,5,6,7,8], b: *a, c: *a, d: *a}": "more than 2000 cells",
	} {
		if _, err := Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestMatrixCellsShareNothing(t *testing.T) {
	cells, err := Parse("My Test.yml", []byte(`
spec:
  fault: {kind: crash}
  server: {redis: }
matrix:
  server.preStop: [0s, 2s]
  style:
    plain: &plain {server: {redis: null}}
    kept: {<<: *plain, clients: {connections: 8}}
    redis:
`))
	want := "my-test.pre-stop-0s.plain my-test.pre-stop-0s.kept my-test.pre-stop-0s.redis my-test.pre-stop-2s.plain my-test.pre-stop-2s.kept my-test.pre-stop-2s.redis"
	if err != nil || names(cells) != want {
		t.Fatalf("got %s, %v", names(cells), err)
	}
	for i, c := range cells {
		server := c.Spec.Server
		if (server.PreStop > 0) != (i >= 3) || (server.Redis != nil) != (i%3 == 2) || (c.Spec.Clients.Connections == 8) != (i%3 == 1) {
			t.Errorf("%s has %+v", c.Metadata.Name, c.Spec)
		}
	}
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a.yaml", "apiVersion: v1\nkind: Service\n---\nspec: {fault: {kind: crash}}")
	write("template.yaml", "{{- if .Values.on }}\nkind: Service\n")
	write("values.yml", "replicas: 2")
	write("notes.txt", "spec: {fault: {}}")
	if cells, err := Load(dir); err != nil || names(cells) != "a" {
		t.Errorf("got %s, %v", names(cells), err)
	}
	write("broken.yaml", "spec:\n  fault: {kind: crash\n")
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "broken.yaml") {
		t.Errorf("a broken cell was passed over: %v", err)
	}
}

func TestMarshalLeavesDefaultsOut(t *testing.T) {
	c := cell.ForFault(faults.Spec{Kind: "pod-deletion"})
	c.Spec.Server.Shutdown.Hold = 0
	text, err := Marshal(c)
	want := `apiVersion: kubectl-lab/v1
kind: Cell
metadata:
  name: pod-deletion
spec:
  server:
    shutdown:
      hold: 0s
  fault:
    kind: pod-deletion
`
	if string(text) != want {
		t.Errorf("got %v and\n%s", err, text)
	}
}

func roundTrip(t rapid.TB, c cell.Cell) {
	text, err := Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	back, err := Parse("f.yaml", text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	if diff := cmp.Diff([]cell.Cell{c}, back); diff != "" {
		t.Fatalf("%s\n%s", diff, text)
	}
}

func TestMarshalThenParseGivesTheCellBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := cell.ForFault(faults.Spec{Kind: rapid.SampledFrom(faults.Kinds()).Draw(t, "kind").Name})
		tricky := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"null", "~", "no", "1e3", "<<", "\n\tx\n", "\xff"}))
		c.Metadata.Description, c.Spec.Clients.Body = tricky.Draw(t, "description"), tricky.Draw(t, "body")
		c.Spec.Clients.Rate = rapid.Float64Range(0.1, 1e5).Draw(t, "rate")
		c.Spec.Server.Shutdown.Hold = cell.Duration(rapid.Int64Range(0, 1e12).Draw(t, "hold"))
		c.Spec.Server.LameDuck, c.Spec.Seed = rapid.Bool().Draw(t, "lame duck"), rapid.Int64().Draw(t, "seed")
		if rapid.Bool().Draw(t, "stated") {
			c.Spec.Expect = &cell.Prediction{Kind: cell.None, Outcomes: []lines.Outcome{}}
		}
		roundTrip(t, c)
	})
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add([]byte("spec: &s {<<: *s, fault: {kind: crash}}\nmatrix: {runs: [1, 2], x: {a: *s}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if cells, err := Parse("f.yaml", data); err == nil {
			roundTrip(t, cells[0])
		}
	})
}
