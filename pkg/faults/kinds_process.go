package faults

import (
	"errors"
	"fmt"
)

var appStall = Kind{
	Name: "app-stall", Family: process,
	Summary: "Stall one pod while its kernel still accepts connections",
	Help: `Stalls one replica, as a long garbage collection or a blocked event loop does.
Connections are still accepted and nothing is answered, probes included. Your own
container is stopped with SIGSTOP; the built-in server blocks itself.`,
	Example: `  kubectl lab fault app-stall
  kubectl lab fault app-stall deploy/shop --duration 40s`,
	Settings: []Setting{durationSetting, flapSetting},
	complete: lasting(usualDuration),
	plan: func(_ Spec, subject Subject) Plan {
		if subject.BuiltIn {
			return timed(Step{Op: OpStall, On: Target}, SeamHeld)
		}
		// Not the cgroup freezer: under it an exec probe errors, and the pod stays ready.
		return timed(Step{Op: OpStop, On: Target}, ProcessState)
	},
}

var cannotServe = Kind{
	Name: "cannot-serve", Family: process,
	Summary: "Make one pod fail its readiness check and its requests",
	Help: `Makes one replica answer 503 and fail its readiness check. New connections move
away once it has left the Service; kept ones move only if it tells them to.
With --serves the check alone fails: a false alarm.`,
	Example: `  kubectl lab fault cannot-serve --connections 8
  kubectl lab fault cannot-serve --serves`,
	Settings: []Setting{durationSetting, flapSetting, servesSetting},
	complete: lasting(usualDuration),
	refuse:   onlyBuiltIn("try app-stall, or rst with --dependency"),
	plan: func(spec Spec, _ Subject) Plan {
		op := OpFailRequests
		if spec.Serves {
			op = OpFailReadiness
		}
		return timed(Step{Op: op, On: Target}, SeamHeld)
	},
}

var cpuThrottle = Kind{
	Name: "cpu-throttle", Family: process,
	Summary: "Starve one container of CPU",
	Help: `Gives one replica's container a small CPU quota in its cgroup, as a limit that is
far too low does. The pod's spec is not changed.`,
	Example: `  kubectl lab fault cpu-throttle
  kubectl lab fault cpu-throttle deploy/shop --cpu-quota 5ms --cpu-period 100ms`,
	Settings: []Setting{durationSetting, flapSetting, quotaSetting, periodSetting},
	complete: func(spec *Spec) error {
		fill(&spec.Duration, usualDuration)
		fill(&spec.CPUQuota, millisecond)
		fill(&spec.CPUPeriod, second)
		// The bounds are the kernel's.
		if spec.CPUQuota < millisecond || spec.CPUPeriod < millisecond || spec.CPUPeriod > second {
			return fmt.Errorf("the kernel refuses %s of CPU in every %s: cpu-quota must be 1ms or more, and cpu-period from 1ms to 1s", spec.CPUQuota, spec.CPUPeriod)
		}
		return nil
	},
	plan: func(Spec, Subject) Plan {
		return timed(Step{Op: OpThrottle, On: Target}, ThrottledTime)
	},
}

var freezable = []Party{Dependency, KubeProxy}

var freezeProcess = Kind{
	Name: "freeze-process", Family: process,
	Summary: "Freeze the dependency, or one node's kube-proxy across a deletion",
	Help: `Stops a process with SIGSTOP. A frozen dependency accepts connections and answers
nothing. With --of kube-proxy, one node's kube-proxy is frozen and a replica is
then deleted, so that node goes on routing to a pod that has gone.`,
	Example: `  kubectl lab fault freeze-process deploy/shop --dependency redis
  kubectl lab fault freeze-process --of kube-proxy --duration 5s --lead 500ms`,
	Settings: []Setting{durationSetting, flapSetting, ofSetting(freezable), leadSetting},
	of:       freezable,
	complete: completeFreeze,
	plan: func(spec Spec, _ Subject) Plan {
		plan := timed(Step{Op: OpStop, On: Party(spec.Of)}, ProcessState)
		if Party(spec.Of) == Dependency {
			return plan
		}
		plan.Inject = append(plan.Inject, Step{Op: OpWait, For: spec.Lead}, Step{Op: OpDelete, On: Target})
		plan.Heal = append(plan.Heal, Step{Op: OpAwaitGone, On: Target, Yields: PodsGone})
		return plan
	},
}

func completeFreeze(spec *Spec) error {
	if Party(spec.Of) == Dependency {
		fill(&spec.Duration, usualDuration)
		if spec.Lead != 0 {
			return errors.New("lead is the time before a deletion, which only a freeze of kube-proxy has: add --of kube-proxy")
		}
		return nil
	}
	fill(&spec.Duration, 5*second)
	fill(&spec.Lead, 500*millisecond)
	switch {
	case len(spec.Flaps) > 0:
		return errors.New("a freeze of kube-proxy cannot flap, since its target is deleted: use more runs")
	case spec.Lead >= spec.Duration:
		return fmt.Errorf("kube-proxy would run again after %s, before the deletion at %s: make lead shorter than duration", spec.Duration, spec.Lead)
	}
	return nil
}
