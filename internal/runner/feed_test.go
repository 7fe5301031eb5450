package runner

import (
	"encoding/json"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
)

func TestARunThatIsCutShortIncludesItsLastFailure(t *testing.T) {
	f := newFeed()
	f.begin()
	f.receive([]json.RawMessage{[]byte(`{"ev":"req","t":900,"d":1,"o":"refused","p":"client-0","n":"worker"}`)})
	if run, err := f.end(record.Closing{End: 500, Void: new("the lab lost its watcher")}); err != nil || run.End < 900 {
		t.Errorf("it ends at %v (%v)", run.End, err)
	}
}
