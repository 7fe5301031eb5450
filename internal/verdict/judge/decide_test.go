package judge_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// judged assesses a record with one scene for each number.
func judged(t *testing.T, format string, p cell.Prediction, build func(*scene, float64), numbers ...float64) (*record.Header, []judge.Assessment) {
	var s *scene
	var runs []*record.Run
	for _, number := range numbers {
		s = newScene(&p)
		s.Cell.Spec.Runs = len(numbers)
		build(s, number)
		runs = append(runs, s.Run)
	}
	read := recordtest.Decode(t, recordtest.Encode(t, format, s.Header, runs...))
	return read.Header, assess(read.Header, read.Runs...)
}

func TestTheFirstRuleThatAppliesDecides(t *testing.T) {
	const warmup, void, agrees, tail, disagrees = 0, 1, 2, 3, 4
	for _, c := range []struct {
		runs                    []float64
		calibrates, measured    bool
		want                    judge.Decision
		counted, voided, failed int
	}{
		{runs: []float64{warmup, void}, calibrates: true, want: judge.Void, voided: 1},
		{runs: []float64{disagrees}, calibrates: true, want: judge.Calibration, counted: 1, failed: 1},
		{runs: []float64{disagrees}, measured: true, want: judge.Measured, counted: 1},
		{runs: []float64{tail, disagrees}, want: judge.Fails, counted: 2, failed: 1},
		{runs: []float64{agrees, tail}, want: judge.Extend, counted: 2},
		{runs: []float64{warmup, agrees, void, agrees}, want: judge.Holds, counted: 2, voided: 1},
	} {
		p := deletionWindow
		if c.measured {
			p = cell.Prediction{Kind: cell.Measured}
		}
		for _, format := range recordtest.Formats {
			v := judge.Decide(judged(t, format, p, func(s *scene, kind float64) {
				deleteTarget(s)
				s.routes(2000, "b")
				s.refuse([]float64{9000, 100, 100, 2000, 9000}[int(kind)])
				if s.Warmup, s.Cell.Spec.Calibrates = kind == warmup, c.calibrates; kind == void {
					s.Void = new("")
				}
			}, c.runs...))
			if v.Decision != c.want || v.Counted != c.counted || v.Voided != c.voided || v.Failed != c.failed || !aSentence.MatchString(v.Why) {
				t.Errorf("%s: %+v gives %s with %d counted, %d void and %d failed: %s", format, c, v.Decision, v.Counted, v.Voided, v.Failed, v.Why)
			}
		}
	}
}

// A band of 0.5 to 1 s lets a run take 1.1 s, and the median's interval reach from 0.475 to 1.05 s.
func TestTheMediansIntervalMustLieInTheBand(t *testing.T) {
	middle := func(n int) []float64 { return slices.Repeat([]float64{800}, n) }
	for _, c := range []struct {
		times []float64
		want  judge.Decision
	}{
		{[]float64{476, 1049}, judge.Holds},
		{[]float64{800, 1051}, judge.Extend},
		{[]float64{474, 800}, judge.Extend},
		{[]float64{1051, 1090}, judge.Fails},
		{[]float64{410, 474}, judge.Fails},
		{append(middle(6), 410, 1090), judge.Extend},
		{append(middle(7), 410, 1090), judge.Holds}, // from nine runs on, the interval leaves out the extremes
	} {
		for _, format := range recordtest.Formats {
			v := judge.Decide(judged(t, format, cell.Prediction{Kind: cell.Leaves, Band: band(0.5, 1)}, func(s *scene, ms float64) { s.routes(ms, "b") }, c.times...))
			if v.Decision != c.want || v.Failed != 0 || !aSentence.MatchString(v.Why) {
				t.Errorf("%s: %v gives %s with %d failed, want %s: %s", format, c.times, v.Decision, v.Failed, c.want, v.Why)
			}
		}
	}
}

func TestCalibrationPoolsTheCountedRuns(t *testing.T) {
	for want, build := range map[string]func(*scene, float64){
		`{"nodes":{"n1":{"count":3,"min":0.1,"median":0.2,"p99":0.6,"max":0.6},"n2":{"count":3,"min":0.2,"median":0.4,"p99":1.2,"max":1.2}},` +
			`"all":{"count":6,"min":0.1,"median":0.3,"p99":1.2,"max":1.2},"slice":{"count":3,"min":0.01,"median":0.02,"p99":0.06,"max":0.06},` +
			`"intake":{"count":3,"min":0.01,"median":0.01,"p99":0.01,"max":0.01}}`: func(s *scene, ms float64) {
			deleteTarget(s)
			s.slice(5+ms/10, "b")
			s.rules(5+ms, "n1", "b")
			s.rules(5+2*ms, "n2", "b")
		},
		`{"nodes":{"n2":{"count":3,"min":0.1,"median":0.2,"p99":0.6,"max":0.6}},"all":{"count":3,"min":0.1,"median":0.2,"p99":0.6,"max":0.6},` +
			`"slice":null,"intake":null,"heal":{"count":3,"min":0.2,"median":0.4,"p99":1.2,"max":1.2}}`: func(s *scene, ms float64) {
			s.faultKind("authorization-policy")
			s.heal(5000)
			s.add(&lines.ListenerUpdates{Head: after(ms), Pod: "b", Prev: new(after(0).T), Count: 1})
			s.add(&lines.ListenerUpdates{Head: after(5000 + 2*ms), Pod: "b", Prev: new(after(0).T), Count: 2})
		},
	} {
		for _, format := range recordtest.Formats {
			spreads := judge.Calibrate(judged(t, format, deletionWindow, func(s *scene, ms float64) {
				s.Cell.Spec.Calibrates, s.Warmup = true, ms == 900
				build(s, ms)
			}, 900, 600, 100, 200))
			if got := aTime.ReplaceAllString(string(must(json.Marshal(spreads))), "$1"); got != want {
				t.Errorf("%s:\n got %s\nwant %s", format, got, want)
			}
		}
	}
}

func TestThinEvidenceVoidsOurRecordAndOnlyWarnsInTheReferences(t *testing.T) {
	for reason, build := range map[string]func(*scene, float64){
		"no traffic":                      func(s *scene, _ float64) { s.Requests = nil },
		"no view of the rules of n1, n2":  func(s *scene, _ float64) { without[*lines.Rules](s.Run) },
		"no connection was on the target": func(s *scene, _ float64) { s.Cell.Spec.Clients.Connections, s.Requests[0].Backend = 1, "b" },
		"1 of 11 planned runs":            func(s *scene, _ float64) { s.Cell.Spec.Runs = 11 },
	} {
		for _, format := range recordtest.Formats {
			header, runs := judged(t, format, cell.Prediction{Kind: cell.None}, build, 0)
			v := judge.Decide(header, runs)
			want, said := judge.Holds, strings.Join(judge.Warnings(header, runs), "\n")
			if format == record.Format {
				want, said = judge.Void, v.Why
			}
			if v.Decision != want || !strings.Contains(strings.ToLower(said), reason) {
				t.Errorf("%s: %s with %q, want %s with %q", format, v.Decision, said, want, reason)
			}
		}
	}
}

func TestAHalfRoundsUpwardsOnlyInTheReferencesFormats(t *testing.T) {
	for format, want := range map[string]judge.Seconds{record.Format: -0.003, record.ReferenceFormat2: -0.002} {
		_, runs := judged(t, format, deletionWindow, func(s *scene, _ float64) { s.deletion(5, "a"); s.intake(2.5, "a") }, 0)
		if got := *runs[0].Check.Facts.IntakeAfterDeletion; got != want {
			t.Errorf("%s: -2.5 ms became %s", format, got)
		}
	}
}
