package faults

// middleboxStays is how long the middlebox outlasts the silence. It cannot stay until
// the clients recover: one that never gives up on a session would take a quarter of an hour.
const middleboxStays = 5 * second

var idle = Kind{
	Name: "idle", Family: network,
	Summary: "Leave kept connections silent, behind a middlebox or not",
	Help: `Pauses the clients and leaves their connections open, to show who closes an idle
connection and when. With --middlebox, a flow that has been silent for that long
is dropped from then on with no reset, as a NAT gateway or a load balancer does.
The middlebox stays for 5 s after the clients resume.`,
	Example: `  kubectl lab fault idle --connections 2
  kubectl lab fault idle --protocol h2c --middlebox 3s`,
	Settings: []Setting{durationSetting, flapSetting, middleboxSetting, closeSetting},
	complete: lasting(usualDuration),
	plan: func(spec Spec, _ Subject) Plan {
		pause := Step{Op: OpPause, On: Clients}
		plan := Plan{Inject: []Step{pause.yielding(ClientsPaused)}, Heal: []Step{pause.undone()}}
		if spec.Close {
			// A pool's timer starts when a connection opens, so the fault begins with a new one.
			reconnect := Step{Op: OpReconnect, On: Clients}
			plan.Inject = []Step{reconnect, {Op: OpWait, For: second}, plan.Inject[0], reconnect}
		}
		if spec.Middlebox > 0 {
			forget := Step{Op: OpForget, On: Replicas, Peers: Clients, Stages: true}
			plan.Inject = append([]Step{forget}, plan.Inject...)
			plan.Heal = append(plan.Heal, Step{Op: OpWait, For: middleboxStays}, forget.undone().yielding(RuleCounters))
		}
		return plan
	},
}
