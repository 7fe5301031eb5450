package faults

// Exec is the kind whose fault is a command of the user's. Lookup finds it, but it
// is not among Kinds: the command is no part of a Spec, so that no shared file can
// start a program or show its arguments.
var Exec = Kind{
	Name: "exec", Family: lifecycle, Graceful: true,
	Summary: "Run your own deploy command, such as helm upgrade",
	Help: `Runs COMMAND on this machine while the clients send requests, and measures until every
rollout that it began has ended. Name the entry with --via, or as TYPE/NAME: the lab finds
the workloads behind it. The lab does not undo COMMAND. If it fails, the exit status is 2,
and if it does not disturb the system, 3.

COMMAND gets a KUBECONFIG with only the lab's cluster and your namespace. It runs once
for each of --runs, with KUBECTL_LAB_RUN set to 1, 2 and so on.`,
	Example: `  kubectl lab fault exec --via svc/front -- helm upgrade shop ./chart --set image.tag=v2
  kubectl lab fault exec --via ingress/shop -- kubectl delete pod redis-0
  kubectl lab fault exec deploy/shop --runs 6 -- kubectl rollout restart deploy/shop`,
	Settings: []Setting{busyProxySetting},
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{
			{Op: OpExec, On: Replicas},
			{Op: OpAwaitRollout, On: Replicas, Yields: Disturbed},
		}}
	},
}
