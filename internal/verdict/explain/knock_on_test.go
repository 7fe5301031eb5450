package explain_test

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// A loss that is due to another workload is accepted with that workload's, so it must take a call that broke.
func TestADeathInADrainIsDueToAStoreOnlyIfItsCallsBroke(t *testing.T) {
	process := lines.Process{Pod: "api-1", Container: "app"}
	dies := func(s tiers) tiers {
		s.add(&lines.Exit{Head: at(1500), Process: process}).closes(1500, "api-1")
		return s.passes(1600, "api-1", lines.Refused, gets502)
	}
	failsLiveness := func(s tiers) tiers {
		s.add(&lines.Event{Head: at(1400), Object: "api-1", Reason: "Unhealthy", Probe: "liveness"}, &lines.Signal{Head: at(1495), Process: process, Signal: "SIGTERM"})
		return dies(s)
	}
	storeAway := func(fault string) tiers { return newTiers(fault).removes("db-0", 7, "") }
	missesStore := func(fault, caller string) tiers { return storeAway(fault).calls(900, 0.1, caller, "db", lines.Refused) }
	for _, c := range []struct {
		name         string
		tiers        tiers
		cause, dueTo string
	}{
		{"a crash", dies(missesStore("node-drain", "api-1")), "container-crashed", "sts/db"},
		{"a liveness restart", failsLiveness(missesStore("node-drain", "api-1")), "liveness-restart", "sts/db"},
		{"only its sibling missed the store", dies(missesStore("node-drain", "api-2")), "container-crashed", ""},
		{"its last call came before the store left", dies(storeAway("node-drain").calls(-900, 1, "api-1", "db-0", lines.OK)), "container-crashed", ""},
		{"the store never left", dies(newTiers("node-drain").calls(900, 0.1, "api-1", "db-0", lines.Refused)), "container-crashed", ""},
		{"no drain", dies(missesStore("exec", "api-1")), "container-crashed", ""},
	} {
		if got := c.tiers.explainLast(); got.Name != c.cause || got.DueTo != c.dueTo {
			t.Errorf("%s: want %s due to %q, got %+v", c.name, c.cause, c.dueTo, got)
		}
	}
}
