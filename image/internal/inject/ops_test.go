package inject

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestBadOrdersAreRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*wire.NodeFault){
		`does not know the fault "melt"`: func(f *wire.NodeFault) { f.Op = "melt" },
		"needs an ID":                    func(f *wire.NodeFault) { f.ID = "" },
		"needs a container":              func(f *wire.NodeFault) { f.Containers = nil },
		"takes no containers":            func(f *wire.NodeFault) { f.Op = wire.OpIsolate },
		"not 0s":                         func(f *wire.NodeFault) { f.For = 0 },
		"not 25h":                        func(f *wire.NodeFault) { f.For = 25 * 3600 * cell.Second },
		"not within the next hour":       func(f *wire.NodeFault) { f.At = 1.8e12 },
		`"redis" is not an IP address`:   func(f *wire.NodeFault) { f.Peers = []string{"redis"} },
		`has no seam "stall\nliveness"`:  func(f *wire.NodeFault) { f.Op, f.Seam = wire.OpSeam, "stall\nliveness" },
		"a CPU quota of at least 1ms":    func(f *wire.NodeFault) { f.Op = wire.OpThrottle },
		"from 1 to 255, not 256":         func(f *wire.NodeFault) { f.Op, f.Retries = wire.OpRetries, 256 },
		"a delay is from 1ms":            func(f *wire.NodeFault) { f.Op = wire.OpDelay },
		"a middlebox forgets":            func(f *wire.NodeFault) { f.Op = wire.OpForget },
	} {
		fault := wire.NodeFault{ID: "1", Op: wire.OpDrop, For: cell.Second, Containers: make([]wire.Container, 1)}
		if err := validate(fault); err != nil {
			t.Fatal(err)
		}
		spoil(&fault)
		if err := validate(fault); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestJournalKeepsWhatItCannotReadAndLoadsTheRest(t *testing.T) {
	j := journal{t.TempDir()}
	unusable := map[string]string{"a.json": `{"fault":{"op":"st`, "b.json": "", "c.json": `{"fault":{"op":"melt"}}`, "notes": "x"}
	for name, content := range unusable {
		if err := os.WriteFile(filepath.Join(j.dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := j.store(entry{Token: "z", Fault: wire.NodeFault{ID: "../kept", Op: wire.OpStop}}); err != nil {
		t.Fatal(err)
	}
	entries, err := j.load()
	if err != nil || len(entries) != 1 || entries[0].Token != "z" || entries[0].Fault.ID != "../kept" {
		t.Errorf("got %+v, %v", entries, err)
	}
	if files, _ := os.ReadDir(j.dir); len(files) != len(unusable)+1 {
		t.Errorf("the folder holds %v", files)
	}
}
