package faults

var crash = Kind{
	Name: "crash", Family: lifecycle,
	Summary: "Kill one container with SIGKILL",
	Help: `Kills one replica's container from its node. No hook runs and nothing
drains: the pod stays in the Service until the kubelet notices.`,
	Example: `  kubectl lab fault crash deploy/shop`,
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{
			{Op: OpKill, On: Target},
			{Op: OpAwaitRestart, On: Target, Yields: Restarted},
		}}
	},
}

var oomKill = Kind{
	Name: "oom-kill", Family: lifecycle,
	Summary: "Drive one container past its memory limit",
	Help: `Fills the memory cgroup of one replica's container until the kernel's OOM killer ends
it, as a leak does. The container needs a memory limit, which is not changed. No hook
runs and nothing drains: the pod stays in the Service until the kubelet notices.`,
	Example: `  kubectl lab fault oom-kill deploy/shop`,
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{
			{Op: OpExhaust, On: Target},
			{Op: OpAwaitRestart, On: Target, Yields: OOMKilled},
		}}
	},
}

var livenessRestart = Kind{
	Name: "liveness-restart", Family: lifecycle,
	Summary: "Fail one pod's liveness check until the kubelet restarts it",
	Help: `Fails one replica's liveness check. The kubelet stops the container but deletes
nothing, so traffic keeps coming unless readiness has failed first.`,
	Example: `  kubectl lab fault liveness-restart`,
	refuse:  onlyBuiltIn("try app-stall with a --duration that outlasts your liveness probe"),
	plan: func(Spec, Subject) Plan {
		fail := Step{Op: OpFailLiveness, On: Target}
		return Plan{
			Inject:  []Step{fail, {Op: OpAwaitRestart, On: Target, Yields: Restarted}},
			Restore: []Step{fail.undone()},
		}
	},
}
