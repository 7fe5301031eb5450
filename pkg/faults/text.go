package faults

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// wording says an Op and its undoing. {on} and the like stand for the step's and the Spec's values.
type wording struct{ do, undo string }

var wordings = map[Op]wording{
	OpDelete:    {do: "delete {on}"},
	OpEvict:     {do: "evict {whom}, as their PodDisruptionBudgets allow"},
	OpCordon:    {"cordon {on}", "uncordon {on}"},
	OpScale:     {"scale {on} to {count}", "scale {on} back"},
	OpRoll:      {do: "put an annotation on the pod template, or take off that of the run before; none stays after the last run"},
	OpNudge:     {"create a Service, so that kube-proxy syncs", "delete that Service"},
	OpRebalance: {do: "move their successors back to {on}, by deleting them while the other workers are cordoned"},
	OpReplace:   {do: "delete any replica whose container restarted, to clear its back-off"},
	OpExec:      {do: "run your command, which the lab does not undo"},

	OpKill:          {do: "send SIGKILL to {on}"},
	OpExhaust:       {do: "fill the memory of {on} past its limit"},
	OpStop:          {"send SIGSTOP to {on}", "send SIGCONT to {on}"},
	OpStall:         {"stall the handlers, probes and timers of {on}", "end the stall"},
	OpFailRequests:  {"fail the readiness check and every request of {on}", "let {on} serve again"},
	OpFailReadiness: {"fail the readiness check of {on}", "let the check pass again"},
	OpFailLiveness:  {"fail the liveness check of {on}", "let the check pass again"},
	OpThrottle:      {"give {on} {quota} of CPU in every {period}", "put back the CPU limit of {on}"},
	OpDrop:          {"drop every packet between {on} and {peers}", "stop dropping packets"},
	OpReset:         {"answer each packet from {peers} to {on} with a reset", "stop sending resets"},
	OpDelay:         {"delay each packet from {on} to {peers} by {delay}", "stop delaying packets"},
	OpForget:        {"drop any flow between {on} and {peers} once it has been silent for {middlebox}", "take the middlebox away"},
	OpRetries:       {"set tcp_retries2 to {retries} in {on}", "put back tcp_retries2"},
	OpIsolate:       {"drop all the traffic of {on}", "let the node's traffic through"},

	OpDeny:              {"create an AuthorizationPolicy by which {on} deny the service account {account}", "delete the policy"},
	OpAwaitPolicy:       {do: "wait until the proxies of {on} have taken the change"},
	OpRestartZtunnel:    {do: "delete {on}"},
	OpAwaitZtunnel:      {do: "wait until they have been replaced"},
	OpReadCertificates:  {do: "read the certificates that {on} hold"},
	OpCheckCertificates: {do: "read them again"},

	OpAwaitAutoscaler: {do: "wait until the autoscaler has settled; if the workload has none, the lab adds one until the last run ends"},
	OpLoad:            {"set the load to {load}", "drop the load"},
	OpAwaitReplicas:   {do: "wait for the replica count that is predicted, if any is"},
	OpHoldLoad:        {do: "hold the load for {for}"},

	OpReconnect:    {do: "close the connections of the clients{there}; the next request opens a new one"},
	OpPause:        {"pause the requests from {on}", "resume the requests from {on}"},
	OpWait:         {do: "wait {for}"},
	OpAwaitGone:    {do: "wait for the end of {on}"},
	OpAwaitMoved:   {do: "wait until they are gone and the scheduler has placed their successors"},
	OpAwaitRestart: {do: "wait for the restart of {on}"},
	OpAwaitReady:   {do: "wait until {on} is ready"},
	OpAwaitRollout: {do: "wait until every rollout that it began has ended"},
}

var partyWords = map[Party]string{
	Target:     "the target pod",
	Replicas:   "the replicas",
	Dependency: "the dependency",
	KubeProxy:  "kube-proxy on one node",
	Clients:    "the clients",
	Node:       "the target's node",
	Ztunnel:    "the ztunnel pods",
	Surplus:    "the surplus replicas",
}

var evidenceWords = map[Evidence]string{
	PodsGone:            "the watcher saw the pods deleted",
	Disturbed:           "a pod or an endpoint of the system changed, or a request failed",
	Restarted:           "the container's restart count rose",
	OOMKilled:           "the container restarted, with the status OOMKilled",
	LoadApplied:         "the cgroups counted the CPU and memory that were asked for",
	ProcessState:        "the kernel showed the processes stopped",
	SeamHeld:            "the server confirmed the fault, and held it to the end",
	ThrottledTime:       "the cgroup's throttled time grew",
	RuleCounters:        "the rules counted packets",
	HeldThroughout:      "the rules were in force for the whole time",
	PolicyTaken:         "each proxy took the policy, and its deletion",
	ZtunnelReplaced:     "the old pods went, and as many new ones became ready",
	CertificatesRenewed: "every certificate expired, and had a successor",
	ClientsPaused:       "every client confirmed its pause",
}

// String writes the plan for people, a step on each line.
func (p Plan) String() string {
	var text strings.Builder
	section := func(title string, rows []string) {
		for _, row := range rows {
			fmt.Fprintf(&text, "%-10s%s\n", title, row)
			title = ""
		}
	}
	section("Prepare", p.sentences(p.Prepare))
	section("Inject", p.sentences(p.Inject))
	holdsByItself := func(step Step) bool { return step == Step{Op: OpWait, Timed: true} || step.Op == OpHoldLoad }
	if len(p.Heal) > 0 && !slices.ContainsFunc(p.Inject, holdsByItself) {
		section("Hold", []string{"until " + p.Spec.Duration.String() + " after the fault began"})
	}
	section("Heal", p.sentences(p.Heal))
	var flaps, evidence []string
	for _, flap := range p.Spec.Flaps {
		flaps = append(flaps, fmt.Sprintf("rest %s, then inject, hold for %s and heal again", flap.Rest, flap.Duration))
	}
	section("Flap", flaps)
	section("Restore", p.sentences(p.Restore))
	for _, name := range p.Evidence() {
		evidence = append(evidence, string(name)+": "+evidenceWords[name])
	}
	section("Evidence", evidence)
	return text.String()
}

func (p Plan) sentences(steps []Step) []string {
	sentences := make([]string, len(steps))
	for i, step := range steps {
		sentence := wordings[step.Op].do
		if step.Undo {
			sentence = wordings[step.Op].undo
		}
		if step.Timed {
			step.For = p.Spec.Duration
		}
		load, there := "the usual one", ""
		if step.Op == OpLoad && step.Count >= 1 && step.Count <= len(p.Spec.Loads) {
			given := p.Spec.Loads[step.Count-1]
			given.Duration = 0
			load = given.String()
		}
		if step.On == Node {
			there = " on " + partyWords[Node]
		}
		on, whom := partyWords[step.On], "the replicas on it"
		if step.On == Node && (p.Spec.WholeNode || p.Spec.Node != "") {
			on = cmp.Or(p.Spec.Node, "a worker")
		} else if step.On == Node {
			whom = "the replicas on " + on
		} else if step.On == Tenants {
			whom = "every pod on it that has a controller other than a DaemonSet"
		}
		sentences[i] = strings.NewReplacer(
			"{load}", load, "{there}", there,
			"{on}", on, "{whom}", whom, "{peers}", partyWords[step.Peers],
			"{count}", strconv.Itoa(step.Count), "{for}", step.For.String(),
			"{quota}", p.Spec.CPUQuota.String(), "{period}", p.Spec.CPUPeriod.String(),
			"{delay}", p.Spec.Delay.String(), "{middlebox}", p.Spec.Middlebox.String(),
			"{retries}", strconv.Itoa(p.Spec.Retries), "{account}", cmp.Or(p.Spec.Account, "of the clients"),
		).Replace(sentence)
	}
	return sentences
}
