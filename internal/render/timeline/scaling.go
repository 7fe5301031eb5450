package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// scalingLanes has the load, the autoscaler and the ready replicas, if the fault is about them.
func (s *scene) scalingLanes() []Lane {
	if !s.Fault.Autoscales() {
		return nil
	}
	load, autoscaler, replicas := Lane{Kind: LoadLane}, Lane{Kind: AutoscalerLane}, Lane{Kind: ReplicasLane}
	var before *lines.Autoscaler
	for _, line := range s.Changes {
		switch line := line.(type) {
		case *lines.Load:
			load.add(s.Start, loadStep(line))
		case *lines.Autoscaler:
			if step, changed := autoscalerStep(before, line); changed {
				autoscaler.add(s.Start, step)
			}
			before = line
		}
	}
	for _, ready := range s.Subject.ReadyCounts() {
		step := Step{T: ready.T, State: Up, Label: strconv.Itoa(ready.Count), Detail: words.Plural(ready.Count, "replica") + " ready", count: ready.Count}
		if ready.Count == 0 {
			step.State = Down
		}
		replicas.add(s.Start, step)
	}
	return []Lane{load, autoscaler, replicas}
}

func loadStep(line *lines.Load) Step {
	load := faults.Load{CPU: faults.Millicores(line.Millicores), Memory: faults.Mebibytes(line.Mebibytes), Metric: line.Metric, Rate: line.Rate}
	if load == (faults.Load{}) {
		return Step{T: line.T, Label: "dropped", Detail: fmt.Sprintf("step %d: no load", line.Step)}
	}
	return Step{T: line.T, State: Faulted, Label: load.String(), Detail: fmt.Sprintf("step %d: %s", line.Step, load)}
}

// autoscalerStep tells of a new wish, or else of a new reading.
func autoscalerStep(before, now *lines.Autoscaler) (step Step, changed bool) {
	readings := cmp.Or(strings.Join(now.Readings, ", "), "no reading")
	step = Step{T: now.T, State: Up, Label: readings, Detail: fmt.Sprintf("%s; has %d and wants %d (%s, %s)", readings, now.Current, now.Desired, now.Able, now.Limited)}
	if now.Readings == nil {
		step.State = Unready
	}
	if before == nil || before.Desired != now.Desired {
		step.Label, step.count = fmt.Sprintf("wants %d", now.Desired), now.Desired
		return step, true
	}
	return step, !slices.Equal(before.Readings, now.Readings)
}

// scalingRows tells each step of the load: its start, and the last that the autoscaler and the replicas did in it.
func (t *Timeline) scalingRows() (rows []milestone) {
	var wanted, ready *milestone
	endStep := func() {
		for _, row := range []*milestone{wanted, ready} {
			if row != nil {
				rows = append(rows, *row)
			}
		}
		wanted, ready = nil, nil
	}
	for _, event := range t.Events {
		switch {
		case event.Lane.Kind == LoadLane:
			endStep()
			rows = append(rows, milestone{title: "load " + event.Label, at: new(max(event.T, t.Origin))})
		case event.Lane.Kind == AutoscalerLane && event.count > 0:
			wanted = &milestone{title: "autoscaler " + event.Label, at: &event.T}
		case event.Lane.Kind == ReplicasLane:
			ready = &milestone{title: event.Detail, at: &event.T}
		}
	}
	endStep()
	return rows
}

// failedOnlyAsPodsLeft reports whether there are failures and all of them follow a deletion, whose story then says more.
func (t *Timeline) failedOnlyAsPodsLeft() bool {
	i := slices.IndexFunc(t.Events, func(event Event) bool { return event.deletes })
	return i >= 0 && len(t.Failures) > 0 && t.Failures[0].T+t.Failures[0].Duration >= t.Events[i].T-judge.Noise
}
