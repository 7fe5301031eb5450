package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// errNoRest marks a wait for rest that ran out.
var errNoRest = errors.New("the workload did not come to rest")

// await waits until nothing is missing. After limit, or once the workload is stuck, the error says what still was.
func (s *stage) await(ctx context.Context, limit time.Duration, missing func(*observed.State) string) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	waiting := wait.Begin(ctx, limit, "")
	defer waiting.End()
	var last, hopeless string
	stuck := s.stillness().Watch()
	err := s.feed.view.Await(bounded, func(state *observed.State) bool {
		last, hopeless = missing(state), stuck(state)
		waiting.Because(last)
		return last == "" || hopeless != ""
	})
	switch {
	case err != nil && ctx.Err() != nil || last == "":
		return err
	case err == nil:
		return fmt.Errorf("%w, and %s: %s", errNoRest, hopeless, last)
	}
	return fmt.Errorf("%w in %s: %s", errNoRest, limit.Round(time.Second), last)
}

// stillness outlasts what can mend a workload with no change to be seen.
func (s *stage) stillness() observed.Stillness {
	if w := s.cell.Spec.Workload; w != nil && w.ReadyTimeout != 0 {
		return observed.Stillness{} // the user has said how long to wait
	}
	// One DNS cache behind another, and a back-off that grew during the fault.
	const caches, longestBackOff = time.Minute, 2 * time.Minute
	pace := s.pace
	failing := max(caches+min(s.traits.Lasts().Std(), longestBackOff), pace.Restart, 2*s.session.about.MinSyncPeriod.Std()) + s.workload.MinReady.Std()
	if s.traits.RunsCommand() { // it may have deployed a version that starts more slowly
		return observed.Stillness{Failing: failing}
	}
	return observed.Stillness{Failing: failing, Unready: max(failing+30*time.Second, pace.Start)}
}

// unrecovered says what is wrong with the workload itself. It returns nil if only the cluster is at fault, or nothing.
func (r rest) unrecovered(state *observed.State, fault float64) *record.Unrecovered {
	switch pods := r.missingEndpoints(state); {
	case r.missingNodes(state) != "":
		return nil
	case pods != "":
		return &record.Unrecovered{What: pods, Since: fault}
	}
	if r.discovery == nil && r.staleRoutes(state) != "" && !endpointsJustChanged(state) {
		return nil
	}
	for _, node := range r.clients {
		if traffic := state.Clients[node]; traffic.Failing() {
			return &record.Unrecovered{What: fmt.Sprintf("requests still fail (%s)", traffic.LastOutcome), Since: traffic.FailingSince}
		}
	}
	return nil
}

// endpointsJustChanged reports whether the nodes may rightly be behind, as they are all the time when pods flap.
func endpointsJustChanged(state *observed.State) bool {
	const followedIn = 10 * time.Second
	for _, slice := range state.Slices {
		if state.Latest-slice.T < millis(followedIn) {
			return true
		}
	}
	return false
}

// passable drops the error of a wait that ran out.
func passable(err error) error {
	if errors.Is(err, errNoRest) {
		return nil
	}
	return err
}
