package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

var livenessRestart = cause{
	name:     "liveness-restart",
	summary:  "the kubelet restarted the container for its liveness probe, while traffic still went to it",
	symptoms: refused | broken,
	needs:    anyPod(hadOutage),
	fits: func(f *failure) bool {
		down := f.outage()
		if down == nil {
			return false
		}
		// The kubelet stops such a container as it does any other: with a signal first.
		stopped := f.pod.App.Stops.Last(down.From + skew)
		if !happened(stopped) || down.From-stopped > milliseconds(f.Settings.Grace)+killLag {
			return false
		}
		return f.pod.FailedLiveness.Next(f.run.Start) <= stopped+watchLag || f.run.Harmed(harm{Op: faults.OpFailLiveness, Pod: f.pod}) != nil
	},
	evidence: func(f *failure) string {
		down := f.outage()
		return clauses(fmt.Sprintf("%s failed its liveness probe, got %s, and had no listener %s", f.pod.Name, f.pod.App.Signal, lasted(down)), f.removal(down.From))
	},
	fix: elsewhere("make liveness more tolerant than readiness, so that the pod has left the Service before it is restarted, and keep dependencies out of it"),
}
