//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestAppStallWithNoFlags(t *testing.T) {
	m := fault(t, "app-stall")
	m.wantStatus(t, 0)
	if m.Verdict.Decision != judge.Holds || len(m.Runs) != 6 || len(m.Header.Cluster.Nodes) != 3 || m.Header.Cell.Spec.Seed == 0 {
		t.Fatalf("got %s over %d runs on %d nodes with seed %d", m.Verdict.Decision, len(m.Runs), len(m.Header.Cluster.Nodes), m.Header.Cell.Spec.Seed)
	}

	// Three probes 2 s apart, each hanging for 1 s, take the pod out 5 to 7 s into the stall.
	// A node's rules may follow by up to kube-proxy's sync period.
	const earliest, latest, syncPeriod, noise = 5, 7, 1, 0.1
	for i, check := range m.Verdict.Checks {
		facts, run := check.Facts, m.Runs[i]
		if stall := facts.Stall; stall == nil || stall.Start == nil || stall.Held == nil || *stall.Start > noise || *stall.Held < 8-noise || *stall.Held > 8+noise {
			t.Errorf("run %d: the stall was %+v, want 8 s from the fault", i, stall)
		}
		if facts.Left == nil || *facts.Left < earliest-noise || *facts.Left > latest+noise {
			t.Errorf("run %d: the pod left the EndpointSlice after %v", i, facts.Left)
		}
		if len(facts.Propagation) != 3 {
			t.Errorf("run %d: saw the rules of %d nodes", i, len(facts.Propagation))
		}
		for node, delay := range facts.Propagation {
			if delay == nil || delay.By < earliest-noise || delay.By > latest+syncPeriod+noise {
				t.Errorf("run %d: the pod left the rules of %s after %+v", i, node, delay)
			}
		}
		if facts.Outcomes[lines.Timeout] < 100 || *facts.First < *run.Acts.Fault-judge.Noise {
			t.Errorf("run %d: failures %v, want timeouts from the fault on", i, facts.Outcomes)
		}
	}

	t.Run("labjudge gives the same verdict from the record alone", func(t *testing.T) {
		offline := labjudge(t, "-o", "json", m.File).wantStatus(t, 0).cell(t)
		if !reflect.DeepEqual(offline, m.cellResult) {
			t.Errorf("labjudge gives\n%+v\nand the plugin gave\n%+v", offline, m.cellResult)
		}
	})

	t.Run("a wrong band fails", func(t *testing.T) {
		wrong := rewriteHeader(t, m.File, func(header *record.Header) { header.Cell.Spec.Expect.Band = &cell.Band{Lo: 1, Hi: 3} })
		if verdict := labjudge(t, "-o", "json", wrong).wantStatus(t, 1).cell(t).Verdict; verdict.Decision != judge.Fails || verdict.Failed != 6 {
			t.Errorf("got %s with %d failed runs", verdict.Decision, verdict.Failed)
		}
	})
}

func rewriteHeader(t *testing.T, path string, change func(*record.Header)) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var header record.Header
	if err := json.Unmarshal(first, &header); err != nil {
		t.Fatal(err)
	}
	change(&header)
	if first, err = json.Marshal(header); err != nil {
		t.Fatal(err)
	}
	changed := filepath.Join(t.TempDir(), "changed.jsonl")
	if err := os.WriteFile(changed, bytes.Join([][]byte{first, rest}, []byte("\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	return changed
}

func TestDeletionRefusesRequestsUntilEachNodeCommits(t *testing.T) {
	m := fault(t, "pod-deletion", "--shutdown-hold", "0", "--rate", "200")
	m.wantStatus(t, 1)
	refused := 0
	for i, run := range m.Runs {
		search := judge.NewSearch(history.New(m.Header, run))
		closed := search.Intake(run.Target.Pod)
		if closed == nil {
			t.Fatalf("run %d: the listener's close is not in the record", i)
		}
		for _, request := range search.Failures() {
			if request.Outcome != lines.Refused {
				continue
			}
			refused++
			if request.T+request.Connect < *closed {
				t.Errorf("run %d: a connect was refused %.3f ms before the listener closed", i, *closed-request.T-request.Connect)
			}
			if commit := dropped(t, run, request.Node); request.T > commit {
				t.Errorf("run %d: a request begun %.3f ms after the commit on %s was refused", i, request.T-commit, request.Node)
			}
		}
	}
	if refused == 0 {
		t.Errorf("no request was refused, of %d that failed", m.Failures)
	}
}

// dropped returns the stamp of the commit that took the target out of a node's rules.
func dropped(t *testing.T, run *record.Run, node string) float64 {
	t.Helper()
	for _, rules := range record.Of[*lines.Rules](run) {
		if rules.Node == node && rules.T > *run.Acts.Fault && !strings.Contains(" "+strings.Join(rules.Backends, " "), " "+run.Target.IP+":") {
			return rules.T
		}
	}
	t.Fatalf("the rules of %s never dropped %s", node, run.Target.IP)
	return 0
}

func TestPreStopEndsTheLosses(t *testing.T) {
	m := fault(t, "pod-deletion", "--shutdown-hold", "0", "--rate", "200", "--pre-stop", "2s")
	m.wantStatus(t, 0)
	if m.Failures != 0 || m.Requests < 6*600 || m.Verdict.Counted != 6 {
		t.Errorf("%d of %d requests failed in %d runs", m.Failures, m.Requests, m.Verdict.Counted)
	}
}

func TestInterruptLeavesARecordAndNoNamespace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.jsonl")
	p := start(t, "kubectl-lab", "fault", "pod-deletion", "--runs", "2", "--record", path)
	p.awaitText(t, path, `"phase":"inject"`, 2)
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if ended := p.wait().wantStatus(t, 3); !strings.Contains(ended.Stderr, "interrupted") {
		t.Errorf("it did not say that it was interrupted:\n%s", ended.Stderr)
	}

	header, _ := readRecord(t, path)
	if _, err := kube.CoreV1().Namespaces().Get(t.Context(), header.Subject.Namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("namespace %s is still there (%v)", header.Subject.Namespace, err)
	}
	if verdict := labjudge(t, "-o", "json", path).cell(t).Verdict; verdict.Counted != 1 || verdict.Voided != 1 {
		t.Errorf("the record has %d counted and %d void runs, want one of each", verdict.Counted, verdict.Voided)
	}
}
