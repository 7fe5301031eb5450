package predict

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// calibrated is a three-node cluster whose rules follow a lone change within least to most.
func calibrated(least, most cell.Seconds) Facts {
	return Facts{Dataplane: "iptables", MinSyncPeriod: cell.Second, Nodes: 3, Calibration: &Calibration{
		Dataplane: "iptables", MinSyncPeriod: cell.Second, Nodes: 3, Idle: Spread{Min: least, Max: most}, Busy: Spread{Max: 1},
	}}
}

// published has the propagation of iptables that @mark1russell7/kind 0.12.1 measured.
var published = calibrated(0.027, 0.105)

func parse(t testing.TB, spec string) cell.Cell {
	t.Helper()
	cells, err := cellfile.Parse("test.yaml", []byte("spec: {"+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return cells[0]
}

// brief writes what a prediction claims, as in "leaves[5,8] / window! fault[0,0.02] fault[5,8]".
func brief(p *cell.Prediction) string {
	bandOf := func(b cell.Band) string { return fmt.Sprintf("[%g,%g]", float64(b.Lo), float64(b.Hi)) }
	text := string(p.Kind)
	if p.Band != nil {
		text += bandOf(*p.Band)
	}
	if p.Certain {
		text += "!"
	}
	for _, edge := range []*cell.Edge{p.Start, p.End} {
		if edge != nil {
			text += " " + string(edge.From) + bandOf(edge.Band)
		}
	}
	if p.Failures != nil {
		text += " / " + brief(p.Failures)
	}
	return text
}

func TestThePublishedBands(t *testing.T) {
	server := cell.DefaultServer()
	health, stock, chart := server.Health, server.Liveness, server.Readiness
	idle, busy := published.propagation()
	ipvs, ipvsBusy := calibrated(0.123, 0.309).propagation()
	uncalibrated, _ := Facts{}.complete(cell.Cluster{}).propagation()
	kept := newScene(parse(t, "fault: {kind: app-stall}, clients: {connections: 8}"), published)
	escape, _, _ := kept.escape()
	for _, test := range []struct {
		name string
		got  band
		want string
	}{
		{"iptables", idle, "0 to 0.105 s"},
		{"iptables, rolling", busy, "0 to 1.21 s"},
		{"ipvs", ipvs, "0.073 to 0.309 s"},
		{"ipvs, rolling", ipvsBusy, "0.073 to 1.618 s"},
		{"uncalibrated", uncalibrated, "0 to 1 s"},
		{"kubelet", refusedProbes(stock), "20 to 30 s"},
		{"kubelet, chart", refusedProbes(chart), "4 to 6 s"},
		{"latch, refusal", refusalLatch(health), "8 to 18 s"},
		{"latch, silence", silenceLatch(health, 2*cell.Second), "8 to 20 s"},
		{"window latch", deadLatch(health), "45 to 51 s"},
		{"recovery", recovery(health), "0 to 6 s"},
		{"removal", refusalLatch(health).plus(refusedProbes(stock), idle), "28 to 48.105 s"},
		{"removal, silent", silenceLatch(health, 2*cell.Second).plus(refusedProbes(stock), idle), "28 to 50.105 s"},
		{"node return", upTo(nodeReturn), "0 to 26.85 s"},
		{"turn", exactly(kept.turn()), "0.16 s"},
		{"chain of picks", exactly(escape), "2.24 s"},
	} {
		if test.got.String() != test.want {
			t.Errorf("%s: got %s, want %s", test.name, test.got, test.want)
		}
	}
}

func TestThePublishedCounts(t *testing.T) {
	eight := parse(t, "fault: {kind: app-stall}, clients: {connections: 8}")
	http1, h2c := newScene(eight, published), newScene(parse(t, "fault: {kind: app-stall}, clients: {protocol: h2c}"), published)
	got := []likely{http1.onTarget(), h2c.onTarget(), http1.wrongPicks(), h2c.wrongPicks()}
	if want := []likely{{7, 17}, {0, 3}, {12, 39}, {0, 9}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if escape, _, _ := newScene(eight, Facts{Dataplane: "ipvs"}).escape(); escape.String() != "0.64 s" {
		t.Errorf("IPVS lets go after %s", escape)
	}
}

func TestDerive(t *testing.T) {
	const (
		stock  = "readinessProbe: {period: 10s}"
		noHold = "server: {shutdown: {hold: 0s}}"
	)
	for spec, want := range map[string]string{
		"fault: {kind: pod-deletion}":                                                              "none",
		"fault: {kind: pod-deletion}, " + noHold:                                                   "window intake[0,0.105] deletion[0,0.105]",
		"fault: {kind: pod-deletion, busyProxy: true}, " + noHold:                                  "window intake[0,1.21] deletion[0,1.21]",
		"fault: {kind: pod-deletion}, server: {replicas: 1}":                                       "window intake[0,0]",
		"fault: {kind: pod-deletion}, server: {shutdown: {hold: 500ms}}":                           "none",
		"fault: {kind: rolling-update}, server: {shutdown: {hold: 500ms}}":                         "window intake[0,1.21] deletion[0,1.21]",
		"fault: {kind: scale-in}, clients: {connections: 8}":                                       "none",
		"fault: {kind: scale-in}, clients: {connections: 8}, server: {lameDuck: false}":            "window intake[0,0] intake[0,0.25]",
		"fault: {kind: freeze-process, of: kube-proxy}":                                            "window! intake[0,5.71] resume[0,1.21]",
		"fault: {kind: freeze-process, of: kube-proxy}, server: {shutdown: {hold: 8s}}":            "none",
		"fault: {kind: freeze-process, of: kube-proxy}, server: {shutdown: {hold: 8s}, grace: 3s}": "window! intake[0,5.71] resume[0,1.21]",
		"fault: {kind: crash}":            "measured",
		"fault: {kind: liveness-restart}": "none",
		"fault: {kind: liveness-restart}, server: {health: {deadImpliesUnready: false}}": "window! intake[0,6.105]",

		"fault: {kind: app-stall}":                                                                  "leaves[5,7.105] / window! fault[0,0.02] fault[5,7.105]",
		"fault: {kind: app-stall}, clients: {rate: 1}":                                              "leaves[5,7.105] / window fault[0,1] fault[5,7.105]",
		"fault: {kind: app-stall, duration: 4s}":                                                    "stays / window! fault[0,0.02] fault[2,4]",
		"fault: {kind: app-stall, duration: 6s}":                                                    "window! fault[0,0.02] fault[4,6]",
		"fault: {kind: app-stall}, server: {readinessProbe: {period: 1s, timeout: 2s}}":             "leaves[6,7.105] / window! fault[0,0.02] fault[6,7.105]",
		"fault: {kind: app-stall, duration: 40s}, server: {" + stock + "}":                          "leaves[21,31.105]",
		"fault: {kind: app-stall, duration: 40s}, server: {grace: 1s, livenessProbe: {period: 1s}}": "measured",
		"fault: {kind: app-stall, duration: 12s}, clients: {connections: 8}":                        "leaves[5,7.105] / window! fault[0,0.16] fault[0,2.24]",
		"fault: {kind: app-stall, duration: 12s}, clients: {protocol: h2c, onTarget: 1}":            "leaves[5,7.105] / window! fault[0,0.02] fault[10,10.12]",

		// The last of several replicas to turn unready may wait for kube-proxy, hence 1.21 s for the rules.
		"fault: {kind: rst, duration: 54s}, server: {redis: {}, " + stock + "}":                            "removal[28,49.21] / window! fault[0,0.02] heal[-2,19.23]",
		"fault: {kind: blackhole, duration: 56s}, server: {redis: {}, " + stock + "}":                      "removal[28,51.21] / window! fault[0,0.02] heal[-2,19.23]",
		"fault: {kind: blackhole}, server: {redis: {gates: false}}":                                        "stays / window! fault[0,0.02] heal[-2,2]",
		"fault: {kind: blackhole}, server: {redis: {}, health: {sharedGate: true}}":                        "stays / window! fault[0,0.02] heal[-2,8.02]",
		"fault: {kind: blackhole, duration: 55s}, server: {redis: {}, health: {unreadyImpliesDead: true}}": "restarts[28,50]",
		"fault: {kind: rollout}, server: {redis: {}}":                                                      "stalls",
		"fault: {kind: zone-loss}": "leaves[39.6,55.355] / window! fault[0,0.02] fault[39.6,55.355]",

		"fault: {kind: cannot-serve, duration: 30s}, clients: {connections: 8}":                            "leaves[12,24.105] / window! fault[0,0.16] fault[8,24.265]",
		"fault: {kind: cannot-serve, duration: 30s}, clients: {connections: 8}, server: {lameDuck: false}": "leaves[12,24.105] / window! fault[0,0.16] heal[0,6.16]",
		"fault: {kind: blackhole, of: target, duration: 22s}, clients: {connections: 8}":                   "stays / window! fault[0,0.16] fault[0,2.24]",
		"fault: {kind: latency}, server: {redis: {}}, clients: {connections: 8}":                           "stays / window! fault[0.32,2.24] heal[-2.16,0]",
		"fault: {kind: latency}, server: {redis: {}}, clients: {protocol: h2c}":                            "stays / none",
		"fault: {kind: idle}, clients: {connections: 1}":                                                   "ends[5.98,6] / none",
		"fault: {kind: idle}, clients: {protocol: h2c}":                                                    "ends / none",

		"fault: {kind: pod-deletion}, clients: {protocol: grpc}, " + noHold:                                      "window intake[0,0.105] deletion[1,1.105]",
		"fault: {kind: rolling-update}, clients: {protocol: grpc}, " + noHold:                                    "window intake[0,1.21] deletion[1,23.13]",
		"fault: {kind: rolling-update}, clients: {protocol: grpc}, server: {preStop: 60s, shutdown: {hold: 0s}}": "none",

		"fault: {kind: node-drain}, workload: {ref: deploy/shop}": "none",
		"fault: {kind: app-stall}, expect: {kind: none}":          "none",
	} {
		if p := Derive(parse(t, spec), published); brief(&p) != want {
			t.Errorf("%s:\n got %s\nwant %s\n(%s)", spec, brief(&p), want, p.Why)
		}
	}
}

// A pod that is ready again before kube-proxy's next sync never leaves the rules.
func TestARemovalIsClaimedOnlyIfTheFaultOutlastsIt(t *testing.T) {
	for _, spec := range []string{
		"fault: {kind: app-stall, duration: %s}", "fault: {kind: cannot-serve, duration: %s}", "fault: {kind: zone-loss, duration: %s}",
		"fault: {kind: blackhole, duration: %s}, server: {redis: {}}",
		"fault: {kind: rst, duration: 90s, flaps: [{rest: 60s, duration: %s}]}, server: {redis: {}}",
	} {
		lasting := func(d cell.Duration) cell.Prediction { return Derive(parse(t, fmt.Sprintf(spec, d)), published) }
		long := lasting(90 * cell.Second)
		if long.Kind != cell.Leaves && long.Kind != cell.Removal {
			t.Fatalf("%s: a long fault gives %s", spec, brief(&long))
		}
		latest := long.Band.Hi.Duration()
		if enough, short := lasting(latest+10*cell.Millisecond), lasting(latest-10*cell.Millisecond); enough.Kind != long.Kind || short.Kind == long.Kind {
			t.Errorf("%s: just over %s gives %s, and just under it %s", spec, latest, brief(&enough), brief(&short))
		}
	}
}

func TestASilentSessionWaitsForARetransmission(t *testing.T) {
	// After a black hole of 22 s the seventh is the first to get through, at 127 times the timeout.
	if got := retransmission(22).String(); got != "25.4 to 30.214 s" {
		t.Errorf("got %s", got)
	}
	// At 26 s the seventh may or may not have been spent.
	if got := retransmission(26).String(); got != "26 to 60.454 s" {
		t.Errorf("got %s", got)
	}
}

func TestWhyHasTheNumbers(t *testing.T) {
	want := "3 probes, 2 s apart, must each time out after 1 s (5 to 7 s), and the change takes 0 to 0.105 s " +
		"to reach the rules, so the stalled pod leaves the Service after 5 to 7.105 s."
	if p := Derive(parse(t, "fault: {kind: app-stall}"), published); p.Why != want {
		t.Errorf("got %q", p.Why)
	}
}

func TestAUsersProbesDecide(t *testing.T) {
	c := parse(t, "fault: {kind: app-stall}, workload: {ref: deploy/shop}")
	probe := &cell.Probe{Period: cell.Second, Threshold: 2, Timeout: cell.Second}
	for by, want := range map[string]string{"http": "leaves[2,3.105]", "tcp": "measured", "exec": "measured"} {
		facts := published
		facts.Subject = &record.Subject{Replicas: 2, Container: "app", Containers: []record.Container{
			{Name: "app", Readiness: probe, ReadinessBy: by}, {Name: "logs"},
		}}
		if p := Derive(c, facts); brief(&p) != want {
			t.Errorf("%s: got %s, want %s", by, brief(&p), want)
		}
	}
}

func TestBasis(t *testing.T) {
	changed := published
	changed.MinSyncPeriod = 10 * cell.Second
	for _, test := range []struct {
		facts Facts
		want  string
	}{
		{published, "samples: propagation 0 to 0.105 s idle, 0 to 1.21 s busy"},
		{changed, "(the cluster has changed since its calibration): propagation 0 to 10 s idle, 0 to 10.7 s busy"},
		{Facts{Dataplane: "ipvs"}, "minSyncPeriod 0s: propagation 0 to 0.35 s idle"},
	} {
		if got := test.facts.Basis(); !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestEveryFaultHasALawAndAnswersInTime(t *testing.T) {
	for _, kind := range faults.Kinds() {
		if _, ok := laws[kind.Name]; !ok && meshLaws["ambient"][kind.Name].predict == nil && Derive(cell.ForFault(faults.Spec{Kind: kind.Name}), Facts{}).Kind != cell.Scales {
			t.Errorf("%s has no law", kind.Name)
		}
		// Some wait for timers that are not the lab's.
		slow := slices.Contains([]string{"zone-loss", "certificate-expiry", "autoscale"}, kind.Name)
		if took := Estimate(cell.ForFault(faults.Spec{Kind: kind.Name}), Facts{}); took > 2*time.Minute && !slow {
			t.Errorf("%s is estimated at %s", kind.Name, took)
		}
	}
}

func TestEveryValidCellGetsAValidPrediction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		millis := func(label string, least int) cell.Duration {
			return cell.Duration(rapid.IntRange(least, 60000).Draw(t, label)) * cell.Millisecond
		}
		kind := rapid.SampledFrom(faults.Kinds()).Draw(t, "kind")
		spec := faults.Spec{Kind: kind.Name}
		values := map[string]string{"duration": millis("duration", 1).String(), "flap": "5s:3s", "quiet": "true", "serves": "true",
			"middlebox": "2s", "delay": millis("delay", 1).String(), "of": rapid.SampledFrom([]string{"target", "replicas", "kube-proxy"}).Draw(t, "of")}
		for _, setting := range kind.Settings {
			tried := spec
			if value, ok := values[setting.Flag]; ok && rapid.Bool().Draw(t, setting.Flag) && setting.In(&tried).Set(value) == nil {
				if _, err := faults.Complete(tried); err == nil {
					spec = tried
				}
			}
		}
		c := cell.ForFault(spec)
		c.Spec.Cluster.Mesh = rapid.SampledFrom([]string{"", "", "sidecar", "ambient"}).Draw(t, "mesh")
		server, clients := c.Spec.Server, &c.Spec.Clients
		server.Replicas, server.Shutdown.Hold, server.LameDuck = rapid.IntRange(1, 5).Draw(t, "replicas"), millis("hold", 0), rapid.Bool().Draw(t, "lame duck")
		clients.Protocol, clients.Connections = rapid.SampledFrom(cell.Protocols).Draw(t, "protocol"), rapid.IntRange(0, 9).Draw(t, "connections")
		clients.Rate, clients.Timeout = rapid.Float64Range(0.1, 500).Draw(t, "rate"), millis("timeout", 1)
		if clients.Protocol == cell.H2C && rapid.Bool().Draw(t, "check") {
			clients.SessionCheck = new(cell.DefaultSessionCheck())
		}
		if c.Validate() != nil {
			t.Skip()
		}
		p := Derive(c, published)
		c.Spec.Expect = &p
		if err := c.Validate(); err != nil || p.Why == "" || strings.Contains(p.Why, "%!") {
			t.Fatalf("%s (%s): %v", brief(&p), p.Why, err)
		}
	})
}
