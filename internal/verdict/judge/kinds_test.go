package judge_test

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// firstSecond lets requests fail from -100 to 1100.
var firstSecond = cell.Prediction{Kind: cell.Window, Start: edge(cell.FromFault, 0, 0), End: edge(cell.FromFault, 0, 1)}

func TestNone(t *testing.T) {
	only := func(s *scene, outcomes ...lines.Outcome) {
		s.Cell.Spec.Expect.Outcomes = append([]lines.Outcome{}, outcomes...)
		s.refuse(10)
		s.call(20, "n2", "503", 0)
	}
	checkExamples(t, cell.Prediction{Kind: cell.None}, nil, []example{
		{name: "outside the run", build: func(s *scene) { s.refuse(-1000.001, 20_000.001) }, want: "agrees 0", fact: `"outcomes":{},"byNode":{},"first":null`},
		{name: "at its ends", build: func(s *scene) { s.refuse(-1000, 20_000) }, want: "disagrees 2", says: "2 × refused"},
		{name: "a listed outcome", build: func(s *scene) { only(s, "503") }, want: "disagrees 1", fact: `"failures":2,"outcomes":{"503":1,"refused":1},"byNode":{"n1":1,"n2":1}`},
		{name: "an empty list counts nothing", build: func(s *scene) { only(s) }, want: "agrees 0"},
	})
}

func TestMeasuredAndItsFacts(t *testing.T) {
	checkExamples(t, cell.Prediction{Kind: cell.Measured}, nil, []example{
		{name: "failures", build: func(s *scene) { s.refuse(1, 2, 3) }, want: "agrees 3", says: "3 failed requests"},
		{name: "a stall", build: func(s *scene) {
			s.faultKind("app-stall")
			s.add(&lines.Stall{Head: after(2), Pod: "b", Phase: "start"})
			s.add(&lines.Stall{Head: after(7), Pod: "a", Phase: "start"})
			s.add(&lines.Stall{Head: after(3008), Pod: "a", Phase: "end", Held: new(3000.6)})
		}, want: "agrees 0", fact: `"stall":{"start":0.007,"held":3.001}`},
		{name: "no stall", build: func(s *scene) { s.faultKind("app-stall") }, want: "agrees 0", fact: `"stall":{"start":null,"held":null}`},
		{name: "sessions", build: func(s *scene) {
			s.Cell.Spec.Clients.Connections = 2
			s.call(-300, "n1", lines.OK, 1004).Backend = "a"
			s.call(-400, "n1", lines.OK, 1003).Backend = "b"
			s.call(0, "n2", lines.OK, 1005).Backend = "a"
		}, want: "agrees 0", fact: `"sessions":{"onTarget":1,"of":3,"byClient":{"cn1":1,"cn2":0}}`},
	})
}

func TestRemoval(t *testing.T) {
	emptied := func(s *scene, slice, n1, n2 float64) { s.slice(slice); s.rules(n1, "n1"); s.rules(n2, "n2") }
	checkExamples(t, cell.Prediction{Kind: cell.Removal, Band: band(4, 6)}, nil, []example{
		{name: "in the band", build: func(s *scene) { s.routes(1000, "b"); emptied(s, 6099, 3901, 6149) }, want: "agrees 6.099", fact: `"sliceEmpty":6.099,"rules":{"n1":3.901,"n2":6.149}`},
		{name: "early", build: func(s *scene) { emptied(s, 3899, 5000, 5000) }, want: "disagrees 3.899", says: "outside 4 to 6 s"},
		{name: "late", build: func(s *scene) { emptied(s, 6101, 5000, 5000) }, want: "disagrees 6.101"},
		{name: "late rules", build: func(s *scene) { emptied(s, 5000, 5000, 6151) }, want: "disagrees 5", says: "rules of node n2 emptied 6.151 s"},
		{name: "kept rules", build: func(s *scene) { s.slice(5000); s.rules(5000, "n1") }, want: "disagrees 5", fact: `"n2":null`},
		{name: "another Service", build: func(s *scene) {
			s.add(&lines.Slice{Head: after(5000), Service: "redis", Endpoints: []lines.Endpoint{}})
		}, want: "disagrees", says: "never lost"},
		{name: "an inner window", build: func(s *scene) { s.Cell.Spec.Expect.Failures = &firstSecond; s.routes(5000); s.refuse(1101) }, want: "disagrees 5", says: "outside the predicted window"},
	})
}

func TestRemovalInEachCycle(t *testing.T) {
	checkExamples(t, cell.Prediction{Kind: cell.Removal, Flaps: true, Band: band(1, 2)}, func(s *scene) { s.cycles(0, 3000, 8000, 11_000); s.routes(1500) }, []example{
		{name: "twice", build: func(s *scene) { s.routes(4000, "a"); s.routes(9200); s.routes(11_500, "a") }, want: "agrees 1.5",
			fact: `"cycles":[{"empty":1.5,"ready":1},{"empty":1.2,"ready":0.5}]`},
		{name: "no recovery between", build: func(s *scene) { s.routes(8500, "a"); s.routes(9200); s.routes(11_500, "a") }, want: "disagrees 1.5",
			says: "In cycle 2 the Service was still empty", fact: `{"empty":1.5,"ready":null}`},
		{name: "one node did not recover", build: func(s *scene) { s.slice(4000, "a"); s.rules(4000, "n1", "a"); s.routes(9200); s.routes(11_500, "a") },
			want: "disagrees 1.5", says: "rules of node n2 were still empty"},
		{name: "the second is late", build: func(s *scene) { s.routes(4000, "a"); s.routes(10_500); s.routes(11_500, "a") }, want: "disagrees 1.5", says: "In cycle 2 the Service emptied 2.5 s"},
		{name: "no recovery by the end", build: func(s *scene) { s.routes(4000, "a"); s.routes(9200); s.routes(20_001, "a") }, want: "disagrees 1.5", says: "after the last heal"},
	})
}

func TestLeaves(t *testing.T) {
	lostNode := func(s *scene) { s.Paused = "n1"; s.slice(5000, "b"); s.rules(5100, "n2", "b") }
	checkExamples(t, cell.Prediction{Kind: cell.Leaves, Band: band(4, 6)}, nil, []example{
		{name: "in the band", build: func(s *scene) { s.routes(1000, "a"); s.routes(5000, "b") }, want: "agrees 5", fact: `"n2":{"after":4.95,"by":5}},"left":5`},
		{name: "late", build: func(s *scene) { s.routes(6101, "b") }, want: "disagrees 6.101", says: "left the Service 6.101 s"},
		{name: "late rules", build: func(s *scene) { s.slice(5000, "b"); s.rules(6149, "n1", "b"); s.rules(6151, "n2", "b") }, want: "disagrees 5", says: "Node n2 stopped routing"},
		{name: "kept rules", build: lostNode, want: "disagrees 5", says: "n1 never stopped"},
		{name: "a lost node is excused", build: func(s *scene) { s.faultKind("zone-loss"); lostNode(s) }, want: "agrees 5", fact: `"n1":null`},
		{name: "it stays", build: func(*scene) {}, want: "disagrees", says: "never left"},
		{name: "no target", build: func(s *scene) { s.Target = nil }, want: "disagrees", says: "no target"},
		{name: "an inner tail", build: func(s *scene) {
			s.Cell.Spec.Expect.Failures = &firstSecond
			s.deletion(1000, "a")
			s.routes(5000, "b")
			s.refuse(5100)
		}, want: "tail 5", fact: `"sliceAfter":4,"propagation":{"n1":{"after":4.95,"by":5}`},
	})
}

func TestRestarts(t *testing.T) {
	checkExamples(t, cell.Prediction{Kind: cell.Restarts, Band: band(4, 6)}, nil, []example{
		{name: "both", build: func(s *scene) {
			s.signal(-10, "a")
			s.signal(6000, "a")
			s.add(&lines.Stopping{Head: after(4500), Pod: "b"})
		}, want: "agrees 5.25", fact: `"signals":[6,4.5]`},
		{name: "one late", build: func(s *scene) { s.signal(5000, "a"); s.signal(25_000, "b") }, want: "disagrees 15", says: "Pod b was told to stop 25 s"},
		{name: "one never", build: func(s *scene) { s.signal(5000, "a") }, want: "disagrees 5", fact: `"signals":[5,null]`},
		{name: "neither", build: func(*scene) {}, want: "disagrees", says: "never told to stop"},
	})
	checkExamples(t, cell.Prediction{Kind: cell.Restarts}, func(s *scene) { s.signal(5000, "b") }, []example{
		{name: "none before the heal", build: func(s *scene) { s.heal(4999) }, want: "agrees 0"},
		{name: "one at the heal", build: func(s *scene) { s.heal(5000) }, want: "disagrees 1"},
		{name: "two with no heal", build: func(s *scene) { s.signal(20_000, "a") }, want: "disagrees 2"},
	})
}

func TestStays(t *testing.T) {
	timeout := func(s *scene, inner cell.Prediction, ms float64) {
		s.Cell.Spec.Expect.Failures = &inner
		s.call(ms, "n1", lines.Timeout, 0)
	}
	checkExamples(t, cell.Prediction{Kind: cell.Stays}, nil, []example{
		{name: "before the fault and after the end", build: func(s *scene) { s.refuse(-1); s.routes(20_001) }, want: "agrees 1"},
		{name: "a replica leaves", build: func(s *scene) { s.routes(3000, "a") }, want: "disagrees 0", says: "Pod b left the Service 3 s"},
		{name: "a refusal", build: func(s *scene) { s.refuse(0) }, want: "disagrees 1", says: "refused 1 request"},
		{name: "in an inner window", build: func(s *scene) { timeout(s, firstSecond, 1100) }, want: "agrees 1"},
		{name: "outside it", build: func(s *scene) { timeout(s, firstSecond, 1101) }, want: "disagrees 1"},
		{name: "an inner none", build: func(s *scene) { timeout(s, cell.Prediction{Kind: cell.None}, 10) }, want: "disagrees 1"},
		{name: "no fault", build: func(s *scene) { s.Acts.Fault = nil }, want: "disagrees", says: "no stamp for the fault"},
	})
}

func TestStalls(t *testing.T) {
	goesOn := func(s *scene) { s.heal(5000); s.pod(7500, "new").Ready = true; s.pod(9000, "a").Type = "DELETED" }
	checkExamples(t, cell.Prediction{Kind: cell.Stalls}, nil, []example{
		{name: "it waits", build: func(s *scene) {
			goesOn(s)
			s.add(&lines.Pod{Head: after(100), Name: "redis", Ready: true, Labels: map[string]string{"app": "redis"}})
		}, want: "agrees 2.5"},
		{name: "an old pod goes", build: func(s *scene) { goesOn(s); s.deletion(5000, "b") }, want: "disagrees", says: "old pod b was deleted"},
		{name: "a new pod comes", build: func(s *scene) { goesOn(s); s.pod(0, "new").Ready = true }, want: "disagrees", says: "became ready before"},
		{name: "nothing follows", build: func(s *scene) { s.heal(5000) }, want: "disagrees", says: "No new pod became ready after the heal; no old pod"},
		{name: "no heal", build: func(*scene) {}, want: "disagrees", says: "no stamp for the heal"},
	})
}

func closes(s *scene, ms float64, client string, port int) {
	s.add(&lines.Socket{Head: after(ms), What: "close", Client: client, LocalPort: port})
}

func TestEnds(t *testing.T) {
	checkExamples(t, cell.Prediction{Kind: cell.Ends, From: cell.FromFault, Band: band(4, 6)}, func(s *scene) { closes(s, 4000, "cn1", 1001) }, []example{
		{name: "both", build: func(s *scene) { closes(s, -1, "cn2", 999); closes(s, 5000, "cn2", 1002) }, want: "agrees 4.5", fact: `"closes":{"cn1":4,"cn2":5}`},
		{name: "one late", build: func(s *scene) { closes(s, 7000, "cn2", 1002) }, want: "disagrees 5.5", says: "ended 7 s after the fault"},
		{name: "one after the end", build: func(s *scene) { closes(s, 20_001, "cn2", 1002) }, want: "disagrees 4", fact: `"cn2":null`},
		{name: "another port", build: func(s *scene) { closes(s, 5000, "cn2", 999) }, want: "disagrees 4.5", says: "was not the one"},
		{name: "an inner window", build: func(s *scene) {
			s.Cell.Spec.Expect.Failures = &firstSecond
			closes(s, 5000, "cn2", 1002)
			s.refuse(1101)
		}, want: "disagrees 4.5"},
		{name: "no instant", build: func(s *scene) { s.Cell.Spec.Expect.From = cell.FromHeal }, want: "disagrees", says: "no stamp for the heal"},
	})
	checkExamples(t, cell.Prediction{Kind: cell.Ends, From: cell.FromFault}, func(s *scene) { s.heal(3000); s.call(3000, "n1", lines.OK, 1001) }, []example{
		{name: "both survive", build: func(s *scene) { s.call(2000, "n2", lines.Timeout, 1002); s.call(3500, "n2", lines.OK, 1002) }, want: "agrees 0"},
		{name: "one closes", build: func(s *scene) { closes(s, 100, "cn2", 1002); s.call(3500, "n2", lines.OK, 1002) }, want: "disagrees 1"},
		{name: "one is new", build: func(s *scene) { s.call(3500, "n2", lines.OK, 1003) }, want: "disagrees 0", says: "over a new connection"},
		{name: "one is silent", build: func(*scene) {}, want: "disagrees 0", says: "did not succeed"},
	})
}

func TestEndsOfTunnels(t *testing.T) {
	const finWait1, closeWait, closed = 4, 8, 7
	change := func(s *scene, ms float64, from, pod string, state int) {
		s.add(&lines.TunnelState{Head: after(ms), Source: from + ":5000", Destination: addresses[pod] + ":15008", Old: 1, New: state})
	}
	p := cell.Prediction{Kind: cell.Ends, Tunnel: true, From: cell.FromFault, Band: band(4, 6), Answer: band(1, 2), Failures: &firstSecond}
	checkExamples(t, p, func(s *scene) {
		s.heal(8000)
		s.add(&lines.Socket{Head: after(-900), What: "connect", Client: "cn1", LocalAddress: "10.0.1.1"})
		s.add(&lines.Socket{Head: after(-900), What: "connect", Client: "cn2", LocalAddress: "10.0.1.2"})
		s.call(9000, "n1", lines.OK, 0)
		s.call(9000, "n2", lines.OK, 0)
		s.refuse(3000) // the inner window is not tested
		change(s, 5000, "10.0.1.1", "a", finWait1)
	}, []example{
		{name: "the near end closes", build: func(s *scene) { change(s, 4000, "10.0.1.2", "b", finWait1) }, want: "agrees 4.5"},
		{name: "the far end answers", build: func(s *scene) { change(s, 1000, "10.0.1.2", "b", closeWait) }, want: "agrees 3"},
		{name: "it answers late", build: func(s *scene) { change(s, 4000, "10.0.1.2", "b", closeWait) }, want: "disagrees 4.5", says: "outside 1 to 2 s"},
		{name: "another state", build: func(s *scene) { change(s, 4000, "10.0.1.2", "b", closed) }, want: "disagrees 4.5", says: "TCP state 7"},
		{name: "other tunnels", build: func(s *scene) {
			change(s, 4000, "10.0.1.2", "a", finWait1)
			change(s, 4000, "10.0.1.22", "b", finWait1)
		}, want: "disagrees 5", says: "never ended"},
		{name: "no service after the heal", build: func(s *scene) { change(s, 4000, "10.0.1.2", "b", finWait1); s.refuse(8000) }, want: "disagrees 4.5", says: "after the heal"},
		{name: "no heal", build: func(s *scene) { s.Acts.Heal = nil }, want: "disagrees", says: "no stamp for the heal"},
	})
}
