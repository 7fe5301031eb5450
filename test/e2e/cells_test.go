//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

const twoHolds = `
metadata: {name: deletion}
spec:
  fault: {kind: pod-deletion}
  runs: 1
matrix:
  server.shutdown.hold: [2s, 0s]
---
metadata: {name: elsewhere}
spec:
  fault: {kind: pod-deletion}
  cluster: {workers: 19}
`

func TestASetIsInterruptedAndResumed(t *testing.T) {
	dir := t.TempDir()
	file, records := filepath.Join(dir, "cells.yaml"), filepath.Join(dir, "records")
	if err := os.WriteFile(file, []byte(twoHolds), 0o600); err != nil {
		t.Fatal(err)
	}
	first, second := filepath.Join(records, "deletion.hold-2s.jsonl"), filepath.Join(records, "deletion.hold-0s.jsonl")
	args := []string{"run", file, "--records", records, "-o", "json"}

	p := start(t, "kubectl-lab", args...)
	p.awaitText(t, second, `"format"`, 1)
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if stopped := p.wait().wantStatus(t, 3); !strings.Contains(stopped.Stderr, "--resume") {
		t.Errorf("it does not say how to go on:\n%s", stopped.Stderr)
	}
	kept, _ := readRecord(t, first)

	resumed := lab(t, append(args, "--resume")...).wantStatus(t, 0)
	var output struct {
		Cells   []cellResult
		Skipped []struct{ Name, Reason string }
	}
	if err := json.Unmarshal([]byte(resumed.Stdout), &output); err != nil || len(output.Cells) != 2 {
		t.Fatalf("%v in\n%s", err, resumed.Stdout)
	}
	for _, c := range output.Cells {
		if c.Verdict.Decision != judge.Holds {
			t.Errorf("%s: %s", c.Name, c.Verdict.Why)
		}
	}
	if len(output.Skipped) != 1 || !strings.Contains(output.Skipped[0].Reason, "19 worker") {
		t.Errorf("skipped: %+v", output.Skipped)
	}
	if again, _ := readRecord(t, first); again.At != kept.At {
		t.Error("the complete cell ran again")
	}
	if header, _ := readRecord(t, second); header.Cell.Spec.Expect.Kind != cell.Window || kept.Cell.Spec.Expect.Kind != cell.None {
		t.Errorf("the predictions are %+v and %+v", kept.Cell.Spec.Expect, header.Cell.Spec.Expect)
	}
}

func TestTheGateOfASet(t *testing.T) {
	slow(t)
	own := filepath.Join(t.TempDir(), "own.yaml")
	text := fmt.Sprintf("{metadata: {name: own}, spec: {workload: {ref: deploy/sound, namespace: %s, manifests: [%q]}, clients: {rate: 10}, fault: {kind: pod-deletion}}}",
		ownNamespace(t, "gated"), testdata(t, "sound.yaml"))
	if err := os.WriteFile(own, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	records := t.TempDir()
	gate := func(cells ...string) outcome {
		return lab(t, append([]string{"run", "--gate", "--runs", "1", "--warmups", "0", "--records", records, "--resume", own}, cells...)...)
	}
	wantText(t, gate().wantStatus(t, 0).Stdout, "HOLDS")
	wantText(t, gate("endpoints.deletion.hold-2s.ipvs").wantStatus(t, 3).Stdout, "ipvs")
	wantText(t, gate("endpoints.deletion.hold-2s.iptables").wantStatus(t, 3).Stdout, "no request in flight was tested")
}

func TestLaterPredictionsUseTheCalibration(t *testing.T) {
	t.Cleanup(func() { lab(t, "calibrate", "--forget").wantStatus(t, 0) })
	var output struct {
		Calibration predict.Calibration
		IdleBound   cell.Duration
	}
	measured := lab(t, "calibrate", "--runs", "1", "-o", "json").wantStatus(t, 0)
	if err := json.Unmarshal([]byte(measured.Stdout), &output); err != nil {
		t.Fatal(err)
	}
	if c := output.Calibration; c.Idle.Samples != c.Nodes || c.Busy.Max <= c.Idle.Max {
		t.Errorf("want a sample for each node, and a busy kube-proxy to be the slower: %+v", c)
	}

	records := t.TempDir()
	const name = "endpoints.deletion.hold-0s.iptables"
	// Three samples bound nothing, so the verdict may be anything.
	ran := lab(t, "run", name, "--runs", "1", "--warmups", "0", "--records", records)
	if ran.Status == 2 {
		t.Fatal(ran.Stderr)
	}
	header, _ := readRecord(t, filepath.Join(records, name+".jsonl"))
	if end := header.Cell.Spec.Expect.End; !strings.HasPrefix(header.Calibration, "calibrated") || end.Band.Hi.Duration() != output.IdleBound {
		t.Errorf("the record used %q, and its window ends at %s, not %s", header.Calibration, end.Band.Hi, output.IdleBound)
	}
}

func TestLintReadsLiveWorkloads(t *testing.T) {
	// The kubeadm manifest of CoreDNS has no preStop hook.
	found := lab(t, "lint", "svc/kube-dns", "-n", "kube-system").wantStatus(t, 1)
	if !strings.Contains(found.Stdout, "deploy/coredns in kube-system: stops-while-routed") {
		t.Errorf("got\n%s", found.Stdout)
	}
	lab(t, "lint", "deploy/absent").wantStatus(t, 2)
}
