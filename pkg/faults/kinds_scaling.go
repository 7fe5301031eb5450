package faults

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// The parts of a plan that put a workload under load.
const (
	OpAwaitAutoscaler Op = "await-autoscaler"
	// These three are about step Step.Count of the schedule, from 1.
	OpLoad          Op       = "load"
	OpAwaitReplicas Op       = "await-replicas"
	OpHoldLoad      Op       = "hold-load" // for Step.For, from when the replicas had followed
	LoadApplied     Evidence = "load-applied"
)

var (
	loadSetting = Setting{"load", "a step of the load, such as cpu=250m or rate=400,duration=1m; also memory and metric; give it once for each step",
		func(s *Spec) field { return loadsField{&s.Loads} }}
	stepSetting = Setting{"duration", "how long each step lasts, once the replica count has followed it",
		durationSetting.field}
	maxReplicasSetting = Setting{"max-replicas", "the autoscaler's maxReplicas (default two more than the workload has)",
		func(s *Spec) field { return intField{&s.MaxReplicas} }}
	resourceSetting = Setting{"resource", "what the autoscaler scales on: cpu or memory (default cpu)",
		func(s *Spec) field { return stringField{&s.Resource} }}
	utilizationSetting = Setting{"utilization", "the autoscaler's target, in percent of the pods' requests (default 50)",
		func(s *Spec) field { return intField{&s.Utilization} }}
	stabilizationSetting = Setting{"stabilization", "the autoscaler's window before it scales in (default 15s; your own autoscaler keeps its own)",
		func(s *Spec) field { return durationField{&s.Stabilization} }}
)

var autoscale = Kind{
	Name: "autoscale", Family: lifecycle,
	Summary: "Raise the load until an autoscaler scales out, and drop it",
	Help: `Raises the load, waits for a HorizontalPodAutoscaler to add replicas, drops the load
and waits for it to remove them. No request should fail on the way. The workload's own
autoscaler is used if it has one, and otherwise the lab adds one for the time being.
The built-in server consumes the CPU or memory that it is told to. Your own workload
gets more requests: ten times --rate, unless --load says otherwise.

It needs a metrics API, which "kubectl lab up --metrics-server" installs. The timers
of the kubelet, the metrics and the autoscaler make each run take about two minutes.`,
	Example: `  kubectl lab fault autoscale
  kubectl lab fault autoscale --load cpu=160m --load cpu=500m
  kubectl lab fault autoscale deploy/shop --load rate=400 --stabilization 15s`,
	Settings: []Setting{loadSetting, stepSetting, maxReplicasSetting, resourceSetting, utilizationSetting, stabilizationSetting},
	complete: completeAutoscale,
	refuse: func(spec Spec, subject Subject) error {
		switch {
		case subject.Kind == daemonSet:
			return errors.New("a DaemonSet has no replica count for an autoscaler to change: name a Deployment")
		case spec.MaxReplicas != 0 && spec.MaxReplicas <= subject.Replicas:
			return fmt.Errorf("with %d replicas and a maximum of %d there is no scale-out: choose a --max-replicas above %[1]d", subject.Replicas, spec.MaxReplicas)
		case !subject.BuiltIn && slices.ContainsFunc(spec.Loads, func(l Load) bool { return l.CPU > 0 || l.Memory > 0 || l.Metric > 0 }):
			return errors.New("only the built-in server can be told what to consume: give your workload requests, as in --load rate=400")
		}
		return nil
	},
	plan: planAutoscale,
}

func planAutoscale(spec Spec, _ Subject) Plan {
	loads := spec.Loads
	if len(loads) == 0 {
		loads = []Load{{}} // the runner knows the usual one
	}
	plan := Plan{Prepare: []Step{{Op: OpAwaitAutoscaler, On: Replicas}}}
	for i, load := range loads {
		plan.Inject = append(plan.Inject,
			Step{Op: OpLoad, On: Replicas, Count: i + 1},
			Step{Op: OpAwaitReplicas, On: Replicas, Count: i + 1},
			Step{Op: OpHoldLoad, On: Replicas, Count: i + 1, For: cmp.Or(load.Duration, spec.Duration), Yields: LoadApplied})
	}
	plan.Heal = []Step{plan.Inject[0].undone(), {Op: OpAwaitReplicas, On: Replicas, Count: len(loads) + 1}}
	return plan
}

func completeAutoscale(spec *Spec) error {
	fill(&spec.Duration, 15*second)
	switch {
	case spec.Duration < shortestLoad:
		return fmt.Errorf("duration is %s: a load takes %s to measure", spec.Duration, shortestLoad)
	case !slices.Contains([]string{"", "cpu", "memory"}, spec.Resource):
		return fmt.Errorf("resource is %q: choose cpu or memory", spec.Resource)
	case spec.Stabilization%second != 0:
		return fmt.Errorf("stabilization is %s: Kubernetes takes only whole seconds", spec.Stabilization)
	case spec.MaxReplicas > 100:
		return fmt.Errorf("max-replicas is %d: use up to 100", spec.MaxReplicas)
	case spec.Utilization > 1000:
		return fmt.Errorf("utilization is %d: use up to 1000 percent", spec.Utilization)
	}
	return nil
}
