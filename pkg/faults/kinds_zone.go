package faults

var zoneLoss = Kind{
	Name: "zone-loss", Family: network,
	Summary: "Cut one worker off from everything",
	Help: `Drops all the traffic of one worker that holds a replica. Nothing tells Kubernetes,
so the other nodes go on routing to that replica until the node's lease has been
stale for 40 to 50 s. That timer makes each run take about a minute and a half.
The client on the lost node is paused meanwhile.`,
	Example:  `  kubectl lab fault zone-loss deploy/shop --runs 2`,
	Settings: []Setting{durationSetting, flapSetting},
	complete: lasting(70 * second),
	plan: func(Spec, Subject) Plan {
		pause := Step{Op: OpPause, On: Node, Stages: true}
		plan := timed(Step{Op: OpIsolate, On: Node}, RuleCounters)
		plan.Inject = append([]Step{pause}, plan.Inject...)
		// Servers may have closed the client's connections while it could not hear them.
		plan.Heal = append(plan.Heal, Step{Op: OpAwaitReady, On: Node}, Step{Op: OpReconnect, On: Node}, pause.undone())
		return plan
	},
}
