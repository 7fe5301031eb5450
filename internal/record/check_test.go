package record

import "testing"

func TestADisruptionIsNamedAfterWhatItHits(t *testing.T) {
	for want, d := range map[string]Disruption{
		"restart of sts/db": {Event: Restart, Owned: Owned{Workload: "sts/db"}},
		"drain of node one": {Event: Drained, Node: "one"},
		"drain":             {Event: Drained},
	} {
		if d.String() != want {
			t.Errorf("got %q, want %q", d, want)
		}
	}
}
