package judge_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// scene is a made-up run with two replicas, a (the target) and b, and a client
// on each of the nodes n1 and n2. Its methods take milliseconds from the fault.
// It starts at -1000, and ends at 20000.
type scene struct {
	*record.Header
	*record.Run
}

const faultStamp = 10_000

var addresses = map[string]string{"a": "10.0.0.1", "b": "10.0.0.2"}

func after(ms float64) lines.Head { return lines.Head{T: faultStamp + ms} }

func newScene(p *cell.Prediction) *scene {
	c := cell.New("scene")
	c.Spec.Fault.Kind, c.Spec.Expect, c.Spec.Runs = "pod-deletion", p, 1
	replicas := []record.Replica{{Pod: "a", Node: "n1", IP: addresses["a"], Port: 8080}, {Pod: "b", Node: "n2", IP: addresses["b"], Port: 8080}}
	s := &scene{
		&record.Header{Cell: c, Subject: record.Subject{Service: "lab", Selector: map[string]string{"app": "lab"}}},
		&record.Run{
			Opening: record.Opening{Start: faultStamp - 1000, Target: new(replicas[0]), Replicas: replicas},
			Closing: record.Closing{End: faultStamp + 20_000, Acts: record.Acts{Fault: new(float64(faultStamp))}},
		},
	}
	s.slice(-2000, "a", "b")
	s.rules(-2000, "n1", "a", "b")
	s.rules(-2000, "n2", "a", "b")
	s.call(-500, "n1", lines.OK, 1001).Backend = "a"
	s.call(-500, "n2", lines.OK, 1002).Backend = "b"
	return s
}

func (s *scene) add(line lines.Line)         { s.Lines = append(s.Lines, line) }
func (s *scene) faultKind(kind string)       { s.Cell.Spec.Fault.Kind = kind }
func (s *scene) heal(ms float64)             { s.Acts.Heal = new(after(ms).T) }
func (s *scene) intake(ms float64, p string) { s.transition(ms, p, "drain", "stop intake", "") }
func (s *scene) signal(ms float64, p string) { s.transition(ms, p, "exit", "stopping", "exit.request") }

// transition is written a little after it happened.
func (s *scene) transition(ms float64, pod, machine, to, on string) {
	s.add(&lines.Transition{Head: after(ms + 400), At: after(ms).T, Pod: pod, Machine: machine, To: to, On: on})
}

// call adds a request of 1 ms by the node's client, which is named "c" and the node.
func (s *scene) call(ms float64, node string, outcome lines.Outcome, port int) *lines.Request {
	s.Requests = append(s.Requests, lines.Request{Head: after(ms), Duration: 1, Outcome: outcome, Client: "c" + node, Node: node, LocalPort: port})
	return &s.Requests[len(s.Requests)-1]
}

func (s *scene) refuse(stamps ...float64) {
	for _, ms := range stamps {
		s.call(ms, "n1", lines.Refused, 0)
	}
}

func (s *scene) pod(ms float64, name string) *lines.Pod {
	line := &lines.Pod{Head: after(ms), Type: "MODIFIED", Name: name, Labels: map[string]string{"app": "lab"}}
	s.add(line)
	return line
}

func (s *scene) deletion(ms float64, pod string) { s.pod(ms, pod).Deleting = true }

func (s *scene) slice(ms float64, ready ...string) {
	line := &lines.Slice{Head: after(ms), Service: "lab"}
	for _, pod := range []string{"a", "b"} {
		line.Endpoints = append(line.Endpoints, lines.Endpoint{IP: addresses[pod], Ready: slices.Contains(ready, pod)})
	}
	s.add(line)
}

func reading(ms float64, node string, pods ...string) *lines.Rules {
	line := &lines.Rules{Head: after(ms), Node: node, Backends: []string{}, Prev: new(after(ms - 50).T)}
	for _, pod := range pods {
		line.Backends = append(line.Backends, addresses[pod]+":8080")
	}
	return line
}

func (s *scene) rules(ms float64, node string, pods ...string) { s.add(reading(ms, node, pods...)) }

// routes changes the EndpointSlice and the rules of both nodes at once.
func (s *scene) routes(ms float64, pods ...string) {
	s.slice(ms, pods...)
	s.rules(ms, "n1", pods...)
	s.rules(ms, "n2", pods...)
}

// cycles takes pairs of a fault and its heal.
func (s *scene) cycles(stamps ...float64) {
	for pair := range slices.Chunk(stamps, 2) {
		s.Acts.Cycles = append(s.Acts.Cycles, record.Cycle{Fault: after(pair[0]).T, Heal: after(pair[1]).T})
		s.heal(pair[1])
	}
}

func band(lo, hi cell.Seconds) *cell.Band { return &cell.Band{Lo: lo, Hi: hi} }

func edge(from cell.Ref, lo, hi cell.Seconds) *cell.Edge {
	return &cell.Edge{From: from, Band: *band(lo, hi)}
}

// example is a scene and its check, which must be the same in every format.
type example struct {
	name  string
	build func(*scene)
	// want is "agrees", "tail" or "disagrees", and then the main value if there is one.
	want string
	// says is a part of the check's reason or of its tail, and fact a part of its facts as JSON with bare seconds.
	says, fact string
}

var (
	aSentence = regexp.MustCompile(`^[A-Z0-9][^%<{]* [^%<{]*\.$`)
	aTime     = regexp.MustCompile(`\{"value":([^,]+),"unit":"s"\}`)
)

func checkExamples(t *testing.T, p cell.Prediction, common func(*scene), examples []example) {
	checkExamplesIn(t, recordtest.Formats, p, common, examples)
}

func checkExamplesIn(t *testing.T, formats []string, p cell.Prediction, common func(*scene), examples []example) {
	for _, e := range examples {
		for _, format := range formats {
			t.Run(e.name+" in "+format, func(t *testing.T) {
				s := newScene(new(p))
				if common != nil {
					common(s)
				}
				e.build(s)
				read := recordtest.Decode(t, recordtest.Encode(t, format, s.Header, s.Run))
				assessment := judge.Assess(history.New(read.Header, read.Runs[0]))
				if !assessment.Counted() {
					t.Fatalf("void: %s", assessment.Void)
				}
				e.verify(t, assessment.Check)
				assessEveryPart(t, read.Header, read.Runs[0])
			})
		}
	}
}

func (e example) verify(t *testing.T, c *judge.Check) {
	got := "agrees"
	if !c.OK {
		got = "disagrees"
	} else if c.Tail != "" {
		got = "tail"
	}
	if c.Value != nil {
		got += fmt.Sprint(" ", c.Value.Value)
	}
	if why := cmp.Or(c.Tail, c.Why); got != e.want || !strings.Contains(why, e.says) || !aSentence.MatchString(why) {
		t.Errorf("%s: %q\nwant %s, in a sentence with %q", got, why, e.want, e.says)
	}
	if facts := aTime.ReplaceAllString(string(must(json.Marshal(c.Facts))), "$1"); !strings.Contains(facts, e.fact) {
		t.Errorf("the facts are %s\nwant %s", facts, e.fact)
	}
}

// The views search runs that are still growing, so no prefix of a run may upset the judge.
func assessEveryPart(t *testing.T, header *record.Header, whole *record.Run) {
	for cut := range len(whole.Lines) + 1 {
		part := &record.Run{Opening: whole.Opening, Requests: whole.Requests[:min(cut, len(whole.Requests))], Lines: whole.Lines[:cut]}
		if cut%2 == 0 {
			part.Closing = whole.Closing
		}
		for _, window := range judge.NewSearch(history.New(header, part)).Windows() {
			if math.IsNaN(window.Low) || math.IsNaN(window.High) {
				t.Fatalf("with %d lines the window is %+v", cut, window)
			}
		}
		must(json.Marshal(judge.Decide(header, assess(header, part))))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func assess(header *record.Header, runs ...*record.Run) []judge.Assessment {
	var assessments []judge.Assessment
	for _, run := range runs {
		assessments = append(assessments, judge.Assess(history.New(header, run)))
	}
	return assessments
}
