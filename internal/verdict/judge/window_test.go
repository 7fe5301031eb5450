package judge_test

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// A deletion at 5 and a closed listener at 15 open this window from -85 to 1105.
// The last failure of a certain one is due from 155 on.
var deletionWindow = cell.Prediction{Kind: cell.Window, Start: edge(cell.FromIntake, 0, 0.02), End: edge(cell.FromDeletion, 0.5, 1)}

func deleteTarget(s *scene) {
	s.deletion(5, "a")
	s.intake(15, "a")
}

func TestWindow(t *testing.T) {
	checkExamples(t, deletionWindow, deleteTarget, []example{
		{name: "no failure", build: func(s *scene) { s.routes(300, "b") }, want: "agrees 0",
			fact: `"deletion":10005,"intakeAfterDeletion":0.01,"sliceAfter":0.295,"propagation":{"n1":{"after":0.245,"by":0.295},"n2":`},
		{name: "on both limits", build: func(s *scene) { s.refuse(1105, -85) }, want: "agrees 2", fact: `"first":9915,"last":11105`},
		{name: "too early", build: func(s *scene) { s.refuse(-85.001) }, want: "disagrees 1", says: "0.001 ms before it opened"},
		{name: "too late", build: func(s *scene) { s.refuse(1105.001) }, want: "disagrees 1", says: "0.001 ms after it closed"},
		{name: "only the start of a request counts", build: func(s *scene) { s.call(1000, "n1", lines.Timeout, 0).Duration = 2000 }, want: "agrees 1"},
		{name: "no end", build: func(s *scene) { s.Cell.Spec.Expect.End = nil; s.refuse(19_000) }, want: "agrees 1"},
		{name: "no target", build: func(s *scene) { s.Target = nil }, want: "disagrees", says: "no stamp for the close of the pod's listener"},
		{name: "no resume", build: func(s *scene) { s.Cell.Spec.Expect.End = edge(cell.FromResume, 0, 1) }, want: "disagrees", says: "kube-proxy's pause"},
		{name: "from a resume", build: func(s *scene) {
			s.Cell.Spec.Expect.End, s.Acts.Resume = edge(cell.FromResume, 0, 1), new(after(5000).T)
			s.refuse(6100)
		}, want: "agrees 1"},
		{name: "from a ztunnel's restart", build: func(s *scene) {
			s.Cell.Spec.Expect.End = edge(cell.FromRestart, 0, 1)
			s.add(&lines.ZtunnelPod{Head: after(1000)})
			s.add(&lines.ZtunnelPod{Head: after(3000), Deleting: true})
			s.refuse(4100)
		}, want: "agrees 1"},
		{name: "another outcome", build: func(s *scene) { s.Cell.Spec.Expect.Outcomes = []lines.Outcome{lines.Reset}; s.refuse(20) },
			want: "disagrees 1", says: "another outcome than reset"},
		{name: "no outcome allowed", build: func(s *scene) { s.Cell.Spec.Expect.Outcomes = []lines.Outcome{}; s.refuse(20) }, want: "disagrees 1"},
	})
}

func TestCertainWindow(t *testing.T) {
	p := deletionWindow
	p.Certain = true
	checkExamples(t, p, deleteTarget, []example{
		{name: "no failure", build: func(*scene) {}, want: "disagrees 0", says: "some must"},
		{name: "just long enough", build: func(s *scene) { s.refuse(20, 155) }, want: "agrees 2"},
		{name: "too short", build: func(s *scene) { s.refuse(20, 154.999) }, want: "disagrees 2", says: "stopped early"},
	})
}

func TestWindowOnThePausedNode(t *testing.T) {
	p := deletionWindow
	p.PausedOnly = true
	checkExamples(t, p, deleteTarget, []example{
		{name: "there", build: func(s *scene) { s.Paused = "n1"; s.refuse(20) }, want: "agrees 1"},
		{name: "elsewhere", build: func(s *scene) { s.Paused = "n2"; s.refuse(20) }, want: "disagrees 0", says: "was not paused"},
	})
}

func TestWindowTails(t *testing.T) {
	bounded := func(s *scene) { s.Cell.Spec.Expect.Propagation = band(0, 1) }
	checkExamples(t, deletionWindow, deleteTarget, []example{
		{name: "the node still routed", build: func(s *scene) { s.routes(2005, "b"); s.refuse(2105) }, want: "tail 1", says: "still routed"},
		{name: "it no longer did", build: func(s *scene) { s.routes(2005, "b"); s.refuse(2105.001) }, want: "disagrees 1"},
		{name: "only another node did", build: func(s *scene) { s.rules(300, "n1", "b"); s.rules(2005, "n2", "b"); s.refuse(2000) }, want: "disagrees 1"},
		{name: "propagation on its bound", build: func(s *scene) { bounded(s); s.routes(1105, "b") }, want: "agrees 0"},
		{name: "slow propagation", build: func(s *scene) { bounded(s); s.routes(1106, "b") }, want: "tail 0", says: "Node n1 took 1.101 s"},
		{name: "a node that never follows", build: func(s *scene) { bounded(s); s.rules(300, "n1", "b") }, want: "tail 0", says: "n2 was never seen", fact: `"n2":null`},
		{name: "a run too short to tell", build: func(s *scene) { bounded(s); s.End = after(1105).T }, want: "agrees 0"},
		{name: "a sidecar's hosts stand for the rules", build: func(s *scene) {
			s.Cell.Spec.Cluster.Mesh = "sidecar"
			s.routes(100, "b")
			s.add(&lines.Hosts{Rules: *reading(2005, "n1", "b")})
			s.add(&lines.Hosts{Rules: *reading(505, "n2", "b")})
			s.refuse(2000)
		}, want: "tail 1", fact: `"n2":{"after":0.45,"by":0.5}`},
	})
	fromFault := cell.Prediction{Kind: cell.Window, Start: edge(cell.FromFault, 0, 0), End: edge(cell.FromFault, 0, 1)}
	checkExamples(t, fromFault, func(s *scene) { s.routes(2000, "b"); s.refuse(2050) }, []example{
		{name: "a crash counts from the fault", build: func(s *scene) { s.faultKind("crash") }, want: "tail 1", fact: `"sliceAfter":2,`},
		{name: "no other fault does", build: func(s *scene) { s.faultKind("rst") }, want: "disagrees 1", fact: `"sliceAfter":null,"propagation":{}`},
	})
}

func TestWindowOfAPolicy(t *testing.T) {
	update := func(s *scene, ms, count float64) {
		s.add(&lines.ListenerUpdates{Head: after(ms), Pod: "a", Prev: new(after(ms - 50).T), Count: count})
	}
	p := cell.Prediction{Kind: cell.Window, Start: edge(cell.FromFault, 0, 1), End: edge(cell.FromHeal, 0, 1)}
	checkExamples(t, p, func(s *scene) {
		s.faultKind("authorization-policy")
		s.heal(5000)
		update(s, -500, 3)
		update(s, 100, 3)
		update(s, 400, 4)
		update(s, 7000, 5)
	}, []example{
		{name: "in time", build: func(s *scene) { s.refuse(6100) }, want: "agrees 1",
			fact: `"updates":{"a":{"after":0.35,"by":0.4}},"healUpdates":{"a":{"after":1.95,"by":2}}`},
		{name: "the sidecar had not heard", build: func(s *scene) { s.refuse(7350) }, want: "tail 1", says: "yet to hear of the heal"},
		{name: "it had", build: func(s *scene) { s.refuse(7350.001) }, want: "disagrees 1"},
		{name: "a slow update", build: func(s *scene) { s.Cell.Spec.Expect.Propagation = band(0, 1) }, want: "tail 0", says: "2 s to lift the policy"},
		{name: "the policy is not for another workload's sidecar", build: func(s *scene) {
			s.Cell.Spec.Expect.Propagation = band(0, 3)
			s.add(&lines.Pod{Head: after(-900), Name: "back", Labels: map[string]string{"app": "back"}})
			s.add(&lines.ListenerUpdates{Head: after(-500), Pod: "back"})
			s.refuse(6100)
		}, want: "agrees 1", fact: `"healUpdates":{"a":{"after":1.95,"by":2}}`},
	})
}

func TestWindowAfterAReset(t *testing.T) {
	p := deletionWindow
	p.AfterReset = &cell.AfterReset{Life: 10, Outcome: lines.Timeout}
	checkExamples(t, p, func(s *scene) { deleteTarget(s); s.call(19, "n1", lines.Reset, 4000) }, []example{
		{name: "the port is used again", build: func(s *scene) { s.call(10_120, "n1", lines.Timeout, 4000) }, want: "agrees 2"},
		{name: "too long after", build: func(s *scene) { s.call(10_120.001, "n1", lines.Timeout, 4000) }, want: "disagrees 2"},
		{name: "another port", build: func(s *scene) { s.call(5000, "n1", lines.Timeout, 4001) }, want: "disagrees 2"},
		{name: "another client", build: func(s *scene) { s.call(5000, "n2", lines.Timeout, 4000) }, want: "disagrees 2"},
		{name: "another outcome", build: func(s *scene) { s.call(5000, "n1", lines.Refused, 4000) }, want: "disagrees 2"},
		{name: "no port", build: func(s *scene) { s.call(30, "n1", lines.Reset, 0); s.call(5000, "n1", lines.Timeout, 0) }, want: "disagrees 3"},
	})
}

func TestWindowForEachReplica(t *testing.T) {
	p := deletionWindow
	p.Each = true
	both := func(s *scene) {
		s.deletion(5005, "a")
		s.add(&lines.Stopping{Head: after(5015), Pod: "a"})
		s.deletion(5, "b")
		s.intake(15, "b")
	}
	checkExamples(t, p, nil, []example{
		{name: "one in each", build: func(s *scene) { both(s); s.refuse(20, 5020) }, want: "agrees 2",
			fact: `"deletions":[{"pod":"b","intake":10015,"deletion":10005},{"pod":"a","intake":15015,"deletion":15005}]`},
		{name: "between them", build: func(s *scene) { both(s); s.refuse(3000) }, want: "disagrees 1"},
		{name: "the tail of a pod that is not the target", build: func(s *scene) { both(s); s.routes(3000, "a"); s.refuse(3000) }, want: "tail 1"},
		{name: "certain of the last", build: func(s *scene) { both(s); s.Cell.Spec.Expect.Certain = true; s.refuse(900) }, want: "disagrees 1", says: "stopped early"},
		{name: "no deletion", build: func(*scene) {}, want: "disagrees", says: "no replica was deleted", fact: `"deletions":[]`},
		{name: "no intake", build: func(s *scene) { s.deletion(5, "b") }, want: "disagrees", says: "listener"},
	})
}

func TestWindowForEachCycle(t *testing.T) {
	p := cell.Prediction{Kind: cell.Window, Flaps: true, Certain: true, Start: edge(cell.FromFault, 0, 0), End: edge(cell.FromHeal, 0, 0)}
	twice := func(s *scene) { s.cycles(0, 2000, 5000, 7000) }
	checkExamples(t, p, nil, []example{
		{name: "both fail", build: func(s *scene) { twice(s); s.refuse(1650, 7100) }, want: "agrees 2"},
		{name: "one is silent", build: func(s *scene) { twice(s); s.refuse(7000) }, want: "disagrees 1", says: "In cycle 1 no request failed"},
		{name: "one is short", build: func(s *scene) { twice(s); s.refuse(1649, 7000) }, want: "disagrees 2", says: "In cycle 1 the failures stopped early"},
		{name: "in the rest", build: func(s *scene) { twice(s); s.refuse(2000, 3000, 7000) }, want: "disagrees 3", says: "outside"},
		{name: "a fault and a heal are one cycle", build: func(s *scene) { s.heal(2000); s.refuse(2000) }, want: "agrees 1"},
		{name: "no cycle", build: func(*scene) {}, want: "disagrees", says: "no fault that was healed"},
		{name: "from a deletion", build: func(s *scene) { twice(s); s.Cell.Spec.Expect.Start = edge(cell.FromDeletion, 0, 0) }, want: "disagrees", says: "only from the fault"},
	})
}
