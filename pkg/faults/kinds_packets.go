package faults

import (
	"fmt"
	"slices"
)

var reachable = []Party{Dependency, Replicas, Target}

// mostRetries is the largest tcp_retries2 that the kernel takes.
const mostRetries = 255

var blackhole = Kind{
	Name: "blackhole", Family: network,
	Summary: "Drop every packet of the dependency, the replicas or one pod",
	Help: `Silently drops the packets between the dependency and the replicas. With
--of replicas or --of target, it drops those between the replicas (or one) and the
clients; the kubelet's probes still pass, so the Service does not change.`,
	Example: `  kubectl lab fault blackhole deploy/shop --dependency redis
  kubectl lab fault blackhole --of target --protocol h2c
  kubectl lab fault blackhole --of replicas --protocol grpc --quiet --retries 4`,
	Settings: []Setting{durationSetting, flapSetting, ofSetting(reachable), quietSetting, retriesSetting},
	of:       reachable,
	complete: func(spec *Spec) error {
		fill(&spec.Duration, usualDuration)
		if spec.Retries > mostRetries {
			return fmt.Errorf("retries is %d: the kernel takes at most %d", spec.Retries, mostRetries)
		}
		return nil
	},
	plan: planBlackhole,
}

func planBlackhole(spec Spec, _ Subject) Plan {
	plan := harmPackets(OpDrop, spec)
	if spec.Retries > 0 {
		retries := Step{Op: OpRetries, On: Clients}
		plan.Prepare = append(plan.Prepare, retries)
		plan.Restore = append(plan.Restore, retries.undone())
	}
	if spec.Quiet {
		pause := Step{Op: OpPause, On: Clients, Stages: true}
		// The wait lets the last answers be acknowledged, so that nothing is left to retransmit.
		plan.Inject = slices.Insert(plan.Inject, 0, pause.yielding(ClientsPaused), Step{Op: OpWait, For: second, Stages: true})
		plan.Heal = []Step{plan.Heal[0].yielding(HeldThroughout), pause.undone()}
	}
	return plan
}

var rst = Kind{
	Name: "rst", Family: network,
	Summary: "Reset every connection to the dependency, the replicas or one pod",
	Help: `Answers each packet that the replicas send to the dependency with a TCP reset, as
a firewall or a restarted peer does. With --of replicas or --of target, it answers
the clients' packets so. Unlike a black hole, the sender knows at once.`,
	Example: `  kubectl lab fault rst deploy/shop --dependency redis
  kubectl lab fault rst --of target --duration 3s --flap 2s:3s`,
	Settings: []Setting{durationSetting, flapSetting, ofSetting(reachable)},
	of:       reachable,
	complete: lasting(usualDuration),
	plan:     func(spec Spec, _ Subject) Plan { return harmPackets(OpReset, spec) },
}

var latency = Kind{
	Name: "latency", Family: network,
	Summary: "Delay the answers of the dependency, the replicas or one pod",
	Help: `Delays each packet that the dependency sends to the replicas. With --of replicas
or --of target, it delays those sent to the clients. Requests queue on kept
HTTP/1.1 connections, and can time out though each is only a little slower.`,
	Example: `  kubectl lab fault latency --connections 8
  kubectl lab fault latency deploy/shop --dependency redis --delay 100ms`,
	Settings: []Setting{durationSetting, flapSetting, ofSetting(reachable), delaySetting},
	of:       reachable,
	complete: func(spec *Spec) error {
		fill(&spec.Duration, usualDuration)
		fill(&spec.Delay, 300*millisecond)
		return nil
	},
	plan: func(spec Spec, _ Subject) Plan { return harmPackets(OpDelay, spec) },
}

// harmPackets puts the rules in the pods that are called, against those that call them.
func harmPackets(op Op, spec Spec) Plan {
	if Party(spec.Of) == Dependency {
		return timed(Step{Op: op, On: Dependency, Peers: Replicas}, RuleCounters)
	}
	return timed(Step{Op: op, On: Party(spec.Of), Peers: Clients}, RuleCounters)
}
