package main

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/lint"
)

func TestEachCaseIsWholeAndTheSoundOnesPassLint(t *testing.T) {
	cases, err := readCases()
	if err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for _, c := range cases {
		if _, known := traffic[c.Traffic]; !known || (c.Truth == "") != (len(c.Causes) == 0) {
			t.Errorf("%s needs a known traffic, and both its truth and its causes or neither", c.Name)
		}
		data, err := c.manifests()
		if err != nil {
			t.Fatal(err)
		}
		var m lint.Manifests
		m.Add(c.Name, data)
		report, err := m.Check(lint.Options{Ignore: []string{"single-replica"}}) // a rollout surges past one
		if err != nil || report.Workloads != 1 || c.Truth == "" && len(report.Findings) > 0 {
			t.Errorf("%s: got %+v, %v", c.Name, report, err)
		}
	}
}

func TestOnlyTheLeadingCauseOfACountedRunIsMarked(t *testing.T) {
	flawed, sound := planted{Causes: []string{"a"}}, planted{}
	of := func(counted int, causes ...cause) judged {
		j := judged{Causes: causes}
		j.Verdict.Counted = counted
		for _, c := range causes {
			j.Failures += c.Failures
		}
		return j
	}
	for want, got := range map[mark]mark{
		right:      flawed.mark(of(1, cause{"b", 1}, cause{"a", 2})),
		wrong:      flawed.mark(of(1, cause{"b", 2}, cause{"a", 1})),
		unknown:    flawed.mark(of(1, cause{"unknown", 2}, cause{"a", 1})),
		harmless:   flawed.mark(of(1)),
		notCounted: flawed.mark(of(0, cause{"a", 1})),
		clean:      sound.mark(of(1)),
		notClean:   sound.mark(of(1, cause{"unknown", 1})),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
