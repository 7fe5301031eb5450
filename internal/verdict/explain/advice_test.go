package explain_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// shuffleSettings gives a workload some of the things that a remedy could ask for.
func shuffleSettings(random *rand.Rand, w *record.Subject) {
	maybe := func() bool { return random.IntN(2) == 0 }
	w.Replicas, w.Spread, w.Grace, w.MinReady = 1+random.IntN(3), maybe(), cell.Duration(random.IntN(40))*cell.Second, cell.Duration(70*random.IntN(2))*cell.Second
	if random.IntN(4) == 0 {
		w.Stateful = "it has a claim"
	}
	for i := range w.Containers {
		c := &w.Containers[i]
		if c.Startup, c.Sidecar = maybe(), i > 0 && maybe(); maybe() {
			c.PreStop, c.PreStopSleep, c.PreStopSleepsFirst = "sleep", cell.Duration(1+random.IntN(20))*cell.Second, true
		} else if maybe() {
			c.PreStop, c.PreStopSleep, c.PreStopSleepsFirst = "exec", cell.Duration(1+random.IntN(20))*cell.Second, maybe()
		}
		if maybe() {
			c.Readiness, c.ReadinessBy = &cell.Probe{}, []string{"tcp", "http", "exec"}[random.IntN(3)]
		}
	}
}

// shuffleTimes moves some lines, so that the events of a scenario come in other orders.
func shuffleTimes(random *rand.Rand, run *record.Run) {
	for _, line := range run.Lines {
		if _, isRules := line.(*lines.Rules); !isRules && line.Header().T >= 0 && random.IntN(6) == 0 {
			line.Header().T += 3000 * random.Float64()
		}
	}
}

// refuted says why a remedy is wrong for a workload, or is empty.
func refuted(r explain.Remedy, w *record.Subject) string {
	var c record.Container
	if i := slices.IndexFunc(w.Containers, func(c record.Container) bool { return c.Name == r.Container }); i >= 0 {
		c = w.Containers[i]
	}
	asked, store := cell.Duration(r.Seconds)*cell.Second, w.Stateful != "" || strings.HasPrefix(w.Workload, "sts/")
	has := map[explain.RemedyKind]bool{
		explain.Sleep: asked <= c.PreStopSleep, explain.SleepFirst: c.PreStopSleepsFirst || c.PreStop == "", explain.LongerGrace: asked <= w.Grace,
		explain.ReadinessProbe: c.Readiness != nil && c.ReadinessBy != "tcp", explain.StartupProbe: c.Startup, explain.MinReady: asked <= w.MinReady,
		explain.Replicas: w.Replicas > 1, explain.Spread: w.Spread, explain.NativeSidecar: c.Sidecar,
	}
	switch {
	case has[r.Kind]:
		return "the workload has it"
	case store && (r.Kind == explain.Replicas || r.Kind == explain.Surge || strings.Contains(r.Words, "more replicas")):
		return "it would split a store"
	case r.Kind == explain.Sleep && asked >= max(w.Grace, cell.Duration(r.Grace)*cell.Second):
		return "the grace period would cut it short"
	}
	return ""
}

var noSleepHelps = regexp.MustCompile(`(?i)no (preStop |probe or )?sleep`)

// contradiction says how a cause is at odds with its own words or with the run, or is empty.
func contradiction(c explain.Cause, request *lines.Request, h *history.History) string {
	sleeps := slices.ContainsFunc(c.Remedies, func(r explain.Remedy) bool { return r.Kind == explain.Sleep })
	p := h.Named(c.Pod, c.At)
	switch {
	case sleeps && (noSleepHelps.MatchString(c.Fix) || c.Name == "kept-connection"):
		return "it advises a sleep that cannot help"
	case sleeps && p != nil && !history.Happened(p.Deleted):
		return "it advises a sleep for a pod that was not deleted"
	case strings.Contains(c.Fix, "--accept") && !slices.ContainsFunc(h.Failures, func(r *lines.Request) bool { return r.T < 0 && r.Outcome == request.Outcome }):
		return "it offers to accept a status that began with the fault"
	case c.Name == "ready-before-serving" && (c.Phase == explain.Stopping || c.Phase == explain.Gone):
		return "the pod was not starting"
	case c.Name == "never-reconnected" && c.Phase == explain.Foreign:
		return "the pod was a stranger"
	case c.Name == race:
		last := -history.Never
		for router := range p.Routed {
			last = max(last, p.DroppedBy(router, history.Never))
		}
		if closed := p.Unreachable(); history.Happened(closed) && closed > max(last, c.At)+100 {
			return "the listener closed after the rules changed"
		}
	}
	for _, r := range c.Remedies {
		for _, w := range h.Workloads {
			if why := refuted(r, w.Settings); w.Settings.Workload == r.Workload && why != "" {
				return fmt.Sprintf("it asks for %s, but %s", r.Kind, why)
			}
		}
	}
	return ""
}

func TestNoCauseIsContradictedByItsEvidenceOrItsWorkload(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		for _, s := range scenarios() {
			header, run := s.stage.header, s.stage.run
			if shuffleSettings(random, &header.Subject); header.System != nil {
				for i := range header.System.Workloads {
					shuffleSettings(random, &header.System.Workloads[i])
				}
			}
			if seed%2 == 1 {
				shuffleTimes(random, run)
			}
			h := history.New(header, run)
			for request, c := range explain.All(h) {
				if why := contradiction(c, request, h); why != "" {
					t.Fatalf("seed %d, %s: %s: %+v", seed, s.name, why, c)
				}
				if c.Workload == "" || c.Hop.From == "" || c.Hop.To == "" || c.Pod != "" && c.Phase == "" || len(c.Remedies) == 0 && c.Name != explain.Unknown {
					t.Fatalf("seed %d, %s: a part is missing from %+v", seed, s.name, c)
				}
			}
		}
	}
}
