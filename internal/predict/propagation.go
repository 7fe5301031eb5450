package predict

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Calibration is a cluster's measured propagation: the time from a pod's
// deletion to each node's rules dropping it.
type Calibration struct {
	At            time.Time     `json:"at"`
	Dataplane     string        `json:"dataplane"`
	MinSyncPeriod cell.Duration `json:"minSyncPeriod"`
	Nodes         int           `json:"nodes"`
	// Idle is with kube-proxy free to sync at once, and Busy just after a sync.
	Idle Spread `json:"idle"`
	Busy Spread `json:"busy"`
}

// Spread sums up the samples of one condition.
type Spread struct {
	Samples int          `json:"samples"`
	Min     cell.Seconds `json:"min"`
	Median  cell.Seconds `json:"median"`
	Max     cell.Seconds `json:"max"`
}

const (
	// assumedSync stands for one sync of kube-proxy until it has been measured.
	// IPVS, the slowest mode, has been seen to take 0.31 s on kind.
	assumedSync seconds = 0.35
	// ciliumBatch is how long Cilium's agent gathers endpoint changes, a lone one too.
	ciliumBatch seconds = 0.5
	// earlyMargin is how much sooner than its fastest sample a sync may come.
	earlyMargin seconds = 0.05
)

// complete fills in the facts that are not known.
func (f Facts) complete(want cell.Cluster) Facts {
	if f.Dataplane == "" {
		// With a real cluster a period of zero means just that.
		f.Dataplane = cmp.Or(want.Dataplane, "iptables")
		f.MinSyncPeriod = cmp.Or(f.MinSyncPeriod, want.MinSyncPeriod, cell.Second)
	}
	f.Nodes = cmp.Or(f.Nodes, cmp.Or(want.Workers, 2)+1)
	return f
}

// calibration returns the calibration, unless the cluster has changed since it was made.
func (f Facts) calibration() *Calibration {
	c := f.Calibration
	if c == nil || c.Dataplane != f.Dataplane || c.MinSyncPeriod != f.MinSyncPeriod || c.Nodes != f.Nodes {
		return nil
	}
	return c
}

// propagation returns the band for a lone endpoint change, and for one that
// follows another: that waits for the first sync to end, for minSyncPeriod, and
// for a sync of its own.
func (f Facts) propagation() (idle, busy band) {
	period := secondsOf(f.MinSyncPeriod)
	var batch seconds
	if f.Dataplane == "cilium" {
		period, batch = ciliumBatch, ciliumBatch
	}
	c := f.calibration()
	if c == nil {
		return upTo(max(period, batch+assumedSync)), upTo(period + 2*assumedSync)
	}
	idle = band{max(0, seconds(c.Idle.Min)-earlyMargin), max(batch, seconds(c.Idle.Max))}
	return idle, band{idle.lo, max(period+2*idle.hi, seconds(c.Busy.Max))}
}

// Propagation returns the longest that an endpoint change takes to reach a
// node's rules, with kube-proxy idle and with it busy.
func (f Facts) Propagation() (idle, busy cell.Duration) {
	i, b := f.complete(cell.Cluster{}).propagation()
	return i.hi.rounded().Duration(), b.hi.rounded().Duration()
}

// Basis says where the propagation bands come from, for the record.
func (f Facts) Basis() string {
	f = f.complete(cell.Cluster{})
	if f.Mesh.Mode == "sidecar" {
		return fmt.Sprintf("assumed, from istiod's delay of %s: propagation %s", debounce, sidecarPropagation())
	}
	idle, busy := f.propagation()
	source := fmt.Sprintf("uncalibrated, from minSyncPeriod %s", f.MinSyncPeriod)
	if f.Dataplane == "cilium" {
		source = fmt.Sprintf("uncalibrated, from Cilium's batch of %s", ciliumBatch)
	}
	if c := f.calibration(); c != nil {
		source = fmt.Sprintf("calibrated at %s from %d samples", c.At.UTC().Format(time.RFC3339), c.Idle.Samples+c.Busy.Samples)
	} else if f.Calibration != nil {
		source += " (the cluster has changed since its calibration)"
	}
	return fmt.Sprintf("%s: propagation %s idle, %s busy", source, idle, busy)
}
