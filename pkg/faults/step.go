package faults

// Party is who a step acts on. The runner says which pods and nodes those are.
type Party string

// The parties.
const (
	Target     Party = "target"     // one replica
	Replicas   Party = "replicas"   // every replica, or their workload
	Dependency Party = "dependency" // every pod behind the dependency's Service, or their workload
	KubeProxy  Party = "kube-proxy" // on one node
	Clients    Party = "clients"
	Node       Party = "node"    // the target's node, or the replicas or the client on it
	Surplus    Party = "surplus" // the replicas that a scale-in removes
	Tenants    Party = "tenants" // every pod that kubectl drain would evict from a node
)

// Op is what a step does.
type Op string

// Changes through the API.
const (
	OpDelete    Op = "delete"
	OpEvict     Op = "evict"
	OpCordon    Op = "cordon"
	OpScale     Op = "scale"     // to Step.Count replicas
	OpRoll      Op = "roll"      // change the pod template
	OpNudge     Op = "nudge"     // change another Service, so that kube-proxy syncs
	OpRebalance Op = "rebalance" // move pods back to the drained node
	OpReplace   Op = "replace"   // delete the pods whose containers restarted
	OpExec      Op = "exec"      // run the user's command
)

// Harm that a node's agent does.
const (
	OpKill          Op = "kill"
	OpExhaust       Op = "exhaust" // fill the container's memory
	OpStop          Op = "stop"
	OpStall         Op = "stall"
	OpFailRequests  Op = "fail-requests"
	OpFailReadiness Op = "fail-readiness"
	OpFailLiveness  Op = "fail-liveness"
	OpThrottle      Op = "throttle"
	OpDrop          Op = "drop"
	OpReset         Op = "reset"
	OpDelay         Op = "delay"
	OpForget        Op = "forget"
	OpRetries       Op = "retries"
	OpIsolate       Op = "isolate"
)

// Orders to the clients, and waits.
const (
	OpPause        Op = "pause"
	OpReconnect    Op = "reconnect"
	OpWait         Op = "wait" // for Step.For
	OpAwaitGone    Op = "await-gone"
	OpAwaitMoved   Op = "await-moved" // the replicas have left the node, and their successors have been placed
	OpAwaitRestart Op = "await-restart"
	OpAwaitReady   Op = "await-ready"
	OpAwaitRollout Op = "await-rollout"
)

// Step is one act. Amounts such as a delay or a quota are those of the plan's Spec.
type Step struct {
	Op Op    `json:"op"`
	On Party `json:"on,omitempty"`
	// Undo makes this step the end of the earlier one with the same Op and On.
	Undo bool `json:"undo,omitempty"`
	// Stages says that a step of Inject only sets the stage: the fault begins with the first that does not.
	Stages bool `json:"stages,omitempty"`
	// Peers are those whose packets a network step harms.
	Peers Party `json:"peers,omitempty"`
	// Timed says that a harm or a wait lasts for the cycle's duration. The agent ends such a harm by itself.
	Timed bool     `json:"timed,omitempty"`
	For   Duration `json:"for,omitempty"`
	Count int      `json:"count,omitempty"`
	// Yields is the evidence that this step gathers.
	Yields Evidence `json:"yields,omitempty"`
}

// Evidence names a trace that a fault must leave. Without it the run is void.
type Evidence string

// The kinds of evidence.
const (
	PodsGone      Evidence = "pods-gone"
	Disturbed     Evidence = "disturbed"
	Restarted     Evidence = "restarted"
	OOMKilled     Evidence = "oom-killed"
	ProcessState  Evidence = "process-state"
	SeamHeld      Evidence = "seam-held"
	ThrottledTime Evidence = "throttled-time"
	RuleCounters  Evidence = "rule-counters"
	// HeldThroughout stands in for counters where no packet need come.
	HeldThroughout Evidence = "held-throughout"
	ClientsPaused  Evidence = "clients-paused"
)

// undone returns the step that ends s.
func (s Step) undone() Step { return Step{Op: s.Op, On: s.On, Undo: true} }

func (s Step) yielding(evidence Evidence) Step {
	s.Yields = evidence
	return s
}
