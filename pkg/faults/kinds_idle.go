package faults

var idle = Kind{
	Name: "idle", Family: network,
	Summary: "Leave kept connections silent, behind a middlebox or not",
	Help: `Pauses the clients and leaves their connections open, to show who closes an idle
connection and when. With --middlebox, a flow that has been silent for that long
is dropped from then on with no reset, as a NAT gateway or a load balancer does.`,
	Example: `  kubectl lab fault idle --connections 2
  kubectl lab fault idle --protocol h2c --middlebox 3s`,
	Settings: []Setting{durationSetting, flapSetting, middleboxSetting},
	complete: lasting(usualDuration),
	plan: func(spec Spec, _ Subject) Plan {
		pause := Step{Op: OpPause, On: Clients}
		plan := Plan{Inject: []Step{pause.yielding(ClientsPaused)}, Heal: []Step{pause.undone()}}
		if spec.Middlebox > 0 {
			forget := Step{Op: OpForget, On: Replicas, Peers: Clients}
			// The middlebox knows only the flows whose handshake it has seen.
			plan.Prepare = []Step{forget, {Op: OpReconnect, On: Clients}}
			plan.Restore = []Step{forget.undone()}
		}
		return plan
	},
}
