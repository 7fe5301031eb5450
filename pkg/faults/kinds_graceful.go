package faults

import (
	"cmp"
	"errors"
	"fmt"
)

const daemonSet = "DaemonSet"

var podDeletion = Kind{
	Name: "pod-deletion", Family: lifecycle, Graceful: true,
	Summary: "Delete one pod, with its grace period",
	Help: `Deletes one replica, as kubectl delete pod does. The kubelet's stop signal races
the removal of the pod from each node's rules, and requests fail if the pod stops
listening first.`,
	Example: `  kubectl lab fault pod-deletion --shutdown-hold 0s
  kubectl lab fault pod-deletion deploy/shop --busy-proxy`,
	Settings: []Setting{busyProxySetting},
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{
			{Op: OpDelete, On: Target},
			{Op: OpAwaitGone, On: Target, Yields: PodsGone},
		}}
	},
}

var rollingUpdate = Kind{
	Name: "rolling-update", Family: lifecycle, Graceful: true,
	Summary: "Replace every pod, as a deploy does",
	Help: `Changes an annotation of the pod template, so that the workload's own strategy
replaces every pod. Each new pod makes kube-proxy sync, so the removal of an old
one often has to wait out minSyncPeriod. The template ends as it began.`,
	Example: `  kubectl lab fault rolling-update deploy/shop
  kubectl lab fault rolling-update --shutdown-hold 0s --pre-stop 2s`,
	Settings: []Setting{busyProxySetting},
	plan: func(Spec, Subject) Plan {
		return Plan{Inject: []Step{
			{Op: OpRoll, On: Replicas},
			{Op: OpAwaitGone, On: Replicas, Yields: PodsGone},
		}}
	},
}

var nodeDrain = Kind{
	Name: "node-drain", Family: lifecycle, Graceful: true,
	Summary: "Cordon a node and evict the replicas on it, or all its pods",
	Help: `Cordons one worker and evicts the workload's pods from it through the Eviction
API, so PodDisruptionBudgets are honoured. The result names the pods of the system
that stayed. The node is then uncordoned, and the pods are moved back.

With --whole-node it evicts what "kubectl drain --ignore-daemonsets
--delete-emptydir-data" would, in every namespace. That needs no workload, only the
entry. A drain that a budget blocks fails.`,
	Example: `  kubectl lab fault node-drain deploy/shop
  kubectl lab fault node-drain --whole-node --via svc/front`,
	Settings: []Setting{wholeNodeSetting, nodeSetting, busyProxySetting},
	refuse: func(spec Spec, subject Subject) error {
		if subject.Kind == daemonSet && !spec.WholeNode {
			return errors.New("a drain leaves a DaemonSet's pods where they are: try pod-deletion or rolling-update")
		}
		return nil
	},
	plan: func(spec Spec, _ Subject) Plan {
		cordon, evicted := Step{Op: OpCordon, On: Node}, Node
		if spec.WholeNode {
			evicted = Tenants
		}
		return Plan{
			Prepare: []Step{cordon},
			Inject:  []Step{{Op: OpEvict, On: evicted}, {Op: OpAwaitMoved, On: evicted, Yields: PodsGone}, cordon.undone()},
			Restore: []Step{{Op: OpRebalance, On: Node}},
		}
	},
}

var scaleIn = Kind{
	Name: "scale-in", Family: lifecycle, Graceful: true,
	Summary: "Lower the replica count, as an autoscaler does",
	Help: `Lowers the replica count, by one unless --to says otherwise. No pod takes the
place of those that go. The count is put back after each run.`,
	Example: `  kubectl lab fault scale-in --replicas 3
  kubectl lab fault scale-in deploy/shop --to 1`,
	Settings: []Setting{toSetting, busyProxySetting},
	refuse: func(spec Spec, subject Subject) error {
		switch {
		case subject.Kind == daemonSet:
			return errors.New("a DaemonSet has no replica count to lower: try pod-deletion or rolling-update")
		case subject.Replicas < 2:
			return errors.New("scale-in would leave no replica to answer: start from 2 or more")
		case spec.To >= subject.Replicas:
			return fmt.Errorf("going from %d replicas to %d is no scale-in: choose a --to below %[1]d", subject.Replicas, spec.To)
		}
		return nil
	},
	plan: func(spec Spec, subject Subject) Plan {
		scale := Step{Op: OpScale, On: Replicas, Count: cmp.Or(spec.To, subject.Replicas-1)}
		return Plan{
			Inject:  []Step{scale, {Op: OpAwaitGone, On: Surplus, Yields: PodsGone}},
			Restore: []Step{scale.undone()},
		}
	},
}
