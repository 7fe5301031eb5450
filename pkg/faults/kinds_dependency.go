package faults

var removeDependency = Step{Op: OpScale, On: Dependency, Count: 0}

var rollout = Kind{
	Name: "rollout", Family: lifecycle,
	Summary: "Start a rolling update while the dependency is down",
	Help: `Scales the dependency to zero and then starts a rolling update. If readiness
depends on the dependency, no new pod turns ready and the rollout waits for the
heal. If it does not, the rollout replaces every pod with one that cannot work.
The dependency loses whatever data it kept outside a persistent volume.`,
	Example: `  kubectl lab fault rollout
  kubectl lab fault rollout deploy/shop --dependency redis --duration 30s`,
	Settings: []Setting{durationSetting, flapSetting},
	complete: lasting(5 * second),
	plan: func(Spec, Subject) Plan {
		return Plan{
			Inject: []Step{
				removeDependency,
				{Op: OpAwaitGone, On: Dependency, Yields: PodsGone},
				{Op: OpRoll, On: Replicas},
				// A dependency that is slow to stop must not use up the time.
				{Op: OpWait, Timed: true},
			},
			Heal: []Step{
				removeDependency.undone(),
				{Op: OpAwaitReady, On: Dependency},
				{Op: OpAwaitGone, On: Replicas, Yields: PodsGone},
			},
		}
	},
}

var peerGone = Kind{
	Name: "peer-gone-without-close", Family: network,
	Summary: "Remove the dependency without a FIN or a reset",
	Help: `Scales the dependency to zero behind a black hole, as if its machine had lost
power. The replicas' connections to it look open until their own timeouts,
heartbeats or keepalives say otherwise. It comes back at a new address, without
whatever data it kept outside a persistent volume.`,
	Example: `  kubectl lab fault peer-gone-without-close
  kubectl lab fault peer-gone-without-close deploy/shop --dependency redis`,
	Settings: []Setting{durationSetting, flapSetting},
	complete: lasting(usualDuration),
	plan: func(Spec, Subject) Plan {
		drop := Step{Op: OpDrop, On: Dependency, Peers: Replicas}
		return Plan{
			Inject: []Step{
				drop,
				removeDependency,
				{Op: OpAwaitGone, On: Dependency, Yields: PodsGone},
				drop.undone(),
			},
			Heal: []Step{removeDependency.undone(), {Op: OpAwaitReady, On: Dependency}},
		}
	},
}
