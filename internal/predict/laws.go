package predict

import "github.com/kubectl-lab/kubectl-lab/internal/spec/cell"

// law predicts one kind of fault.
type law struct {
	predict func(scene) cell.Prediction
	// anyWorkload marks a law that needs no knowledge of the server's insides.
	anyWorkload bool
}

// laws are by kind. One that has none is measured or, if it is graceful, expected to lose nothing.
var laws = map[string]law{
	"pod-deletion":            {predict: stopping},
	"rolling-update":          {predict: stopping},
	"node-drain":              {predict: stopping},
	"scale-in":                {predict: stopping},
	"crash":                   {predict: crash, anyWorkload: true},
	"oom-kill":                {predict: crash, anyWorkload: true},
	"liveness-restart":        {predict: livenessRestart},
	"rollout":                 {predict: blockedRollout},
	"app-stall":               {predict: stall, anyWorkload: true},
	"cannot-serve":            {predict: cannotServe},
	"cpu-throttle":            {predict: throttle, anyWorkload: true},
	"freeze-process":          {predict: freeze},
	"blackhole":               {predict: blackhole},
	"rst":                     {predict: reset},
	"peer-gone-without-close": {predict: dependencyGone},
	"latency":                 {predict: slowDependency},
	"idle":                    {predict: idle},
	"zone-loss":               {predict: nodeLoss, anyWorkload: true},
}

// meshLaws holds the laws of each mode. What is not here is only measured, since the proxies retry and pool.
var meshLaws = map[string]map[string]law{
	"sidecar": {
		"pod-deletion": {predict: sidecarStopping}, "rolling-update": {predict: sidecarStopping},
		"node-drain": {predict: sidecarStopping}, "scale-in": {predict: sidecarStopping},
		"authorization-policy": {predict: denial, anyWorkload: true},
		"ztunnel-restart":      {predict: besideZtunnel, anyWorkload: true},
	},
	"ambient": {
		"rst": {predict: tunnelReset}, "blackhole": {predict: tunnelBlackhole}, "idle": {predict: tunnelIdle},
		"authorization-policy": {predict: denial, anyWorkload: true},
		"ztunnel-restart":      {predict: ztunnelRestart},
		"certificate-expiry":   {predict: certificateExpiry},
	},
}

// lawOf finds the law of a cell's fault, in its mesh or outside any.
func lawOf(c cell.Cell, facts Facts) (found law, known bool) {
	mode := facts.Mesh.complete(c.Spec).Mode
	if mode == "" {
		found, known = laws[c.Spec.Fault.Kind]
		return found, known
	}
	if found, known = meshLaws[mode][c.Spec.Fault.Kind]; !known {
		found.predict = unmodelled
	}
	return found, true
}
