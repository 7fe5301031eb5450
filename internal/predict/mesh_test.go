package predict

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func meshCell(mode string, fault faults.Spec) cell.Cell {
	c := cell.New("mesh")
	c.Spec.Cluster.Mesh, c.Spec.Fault, c.Spec.Clients.Protocol, c.Spec.Server.Shutdown.Hold = mode, fault, cell.GRPC, 0
	return c
}

// The times are those that @mark1russell7/kind measured on Istio 1.31.3.
func TestTheAmbientLawsHoldThePublishedTimes(t *testing.T) {
	const s = cell.Second
	hole := faults.Spec{Kind: "blackhole", Of: "replicas", Duration: 45 * s}
	quiet := func(retries int) faults.Spec {
		spec := hole
		spec.Quiet, spec.Retries = true, retries
		return spec
	}
	for _, test := range []struct {
		fault         faults.Spec
		within, never []cell.Seconds
	}{
		{hole, []cell.Seconds{20, 20.9, 29.8}, []cell.Seconds{19, 31}},
		{quiet(6), []cell.Seconds{28.32}, []cell.Seconds{15.31, 31}},
		{quiet(4), []cell.Seconds{15.31}, []cell.Seconds{5, 28.32}},
		{faults.Spec{Kind: "idle", Duration: 60 * s, Middlebox: 9 * s}, []cell.Seconds{38.85}, []cell.Seconds{28, 41}},
		{faults.Spec{Kind: "ztunnel-restart", Deadline: 29 * s}, []cell.Seconds{29.03}, []cell.Seconds{30.03}},
		{faults.Spec{Kind: "ztunnel-restart", Deadline: 31 * s}, []cell.Seconds{30.03}, []cell.Seconds{29.03, 31}},
		{faults.Spec{Kind: "idle", Duration: 330 * s, Close: true}, []cell.Seconds{300.05}, []cell.Seconds{299, 301}},
		{faults.Spec{Kind: "idle", Duration: 330 * s}, nil, nil},
		{faults.Spec{Kind: "idle", Duration: 120 * s, Middlebox: 11 * s}, nil, nil},
		{faults.Spec{Kind: "certificate-expiry", Duration: 630 * s, Lifetime: 600 * s}, nil, nil},
	} {
		p := Derive(meshCell("ambient", test.fault), Facts{})
		if p.Kind != cell.Ends || (p.Band == nil) != (test.within == nil) || p.Tunnel != test.fault.Close {
			t.Errorf("%+v: got %s: %s", test.fault, brief(&p), p.Why)
			continue
		}
		for want, times := range map[bool][]cell.Seconds{true: test.within, false: test.never} {
			for _, time := range times {
				if (p.Band.Lo <= time && time <= p.Band.Hi) != want {
					t.Errorf("%+v: the band is %v, and %s", test.fault, *p.Band, time)
				}
			}
		}
	}
}

func TestTheMeshThatWasFoundChoosesTheLaw(t *testing.T) {
	sidecar, ambient := Facts{Mesh: Mesh{Mode: "sidecar"}}, Facts{Mesh: Mesh{Mode: "ambient", Deadline: 55 * cell.Second, Grace: 60 * cell.Second}}
	own := func(kind string) cell.Cell {
		c := meshCell("", faults.Spec{Kind: kind})
		c.Spec.Server, c.Spec.Workload = nil, &cell.Workload{Ref: "deploy/shop"}
		return c
	}
	sidecar.Subject = &record.Subject{Replicas: 2}
	for _, test := range []struct {
		cell  cell.Cell
		facts Facts
		kind  cell.PredictionKind
		why   string
	}{
		{meshCell("", faults.Spec{Kind: "pod-deletion"}), sidecar, cell.Window, "a sidecar may route to it for 0.45 s"},
		{meshCell("", faults.Spec{Kind: "pod-deletion"}), ambient, cell.Measured, "ambient mode"},
		{meshCell("", faults.Spec{Kind: "pod-deletion"}), Facts{Dataplane: "cilium"}, cell.Window, "a node may route to it for 0.85 s"},
		{meshCell("", faults.Spec{Kind: "app-stall"}), sidecar, cell.Measured, "sidecar mode"},
		{meshCell("", faults.Spec{Kind: "ztunnel-restart"}), sidecar, cell.None, "nothing through ztunnel"},
		{meshCell("", faults.Spec{Kind: "ztunnel-restart"}), ambient, cell.Ends, "55 to 55.5 s"},
		{meshCell("", faults.Spec{Kind: "authorization-policy", Account: "unused"}), sidecar, cell.None, "no client has"},
		{own("authorization-policy"), sidecar, cell.Window, "0.1 to 10 s"},
		{own("rolling-update"), sidecar, cell.None, "routine"},
		{own("app-stall"), sidecar, cell.Measured, ""},
	} {
		if p := Derive(test.cell, test.facts); p.Kind != test.kind || !strings.Contains(p.Why, test.why) {
			t.Errorf("%s in %+v: got %s: %s", test.cell.Spec.Fault.Kind, test.facts.Mesh, p.Kind, p.Why)
		}
	}
}
