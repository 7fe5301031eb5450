package judge

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Unrecovered says that a workload had not come to rest when its run ended.
type Unrecovered struct {
	// What was still wrong.
	What string `json:"what"`
	// Since is when that began, counted from the fault. It is nil if the record does not show it.
	Since *Seconds `json:"since"`
	// Until is the run's end, counted from the fault.
	Until Seconds `json:"until"`
	// Sure is false if the lab may have misjudged the workload, having lost sight of it or been starved.
	Sure bool `json:"sure"`
}

func (u *Unrecovered) String() string {
	length := func(s Seconds) string { return words.Duration(1000 * float64(s)) }
	switch {
	case u.Since == nil:
		return fmt.Sprintf("%s, %s after the fault", u.What, length(u.Until))
	case *u.Since <= 0:
		return fmt.Sprintf("%s. It had been unwell since the fault when the lab stopped waiting, %s later", u.What, length(u.Until))
	}
	return fmt.Sprintf("%s. It had been unwell since %s after the fault when the lab stopped waiting, %s later", u.What, length(*u.Since), length(u.Until-*u.Since))
}

// The first release said only in a note that a workload had not recovered, and in these words what it waited for.
var (
	restNote     = regexp.MustCompile(`(?s)^the workload did not come to rest[^:]*(?:: (.+))?`)
	awaitsClient = regexp.MustCompile(`^no request from node \S+ has succeeded`)
	awaitsRules  = regexp.MustCompile(`^(node \S+ routes to|the rules of node) `)
)

// unrecovered returns nil if the workload came to rest, or if the lab waited only for a client of its own.
func (s *Search) unrecovered() *Unrecovered {
	var what string
	var since *float64
	if told := s.run.Unrecovered; told != nil {
		what, since = cmp.Or(told.What, "it did not come to rest"), &told.Since
	} else if i := slices.IndexFunc(s.run.Notes, restNote.MatchString); i >= 0 {
		what, since = cmp.Or(restNote.FindStringSubmatch(s.run.Notes[i])[1], "it did not come to rest"), s.unwellSince()
	} else {
		return nil
	}
	silent, _ := s.longestSilence()
	if s.header.Policy.Lenient || silent != "" && awaitsClient.MatchString(what) {
		return nil
	}
	fault := cmp.Or(s.run.Acts.Fault, &s.run.Start)
	lagging := slices.ContainsFunc(s.lags(), func(l lag) bool { return l.To == s.run.End })
	blind := s.run.Void != nil || len(s.run.Gaps) > 0 || s.watcherFellSilent() || silent != "" && strings.HasPrefix(what, "requests from")
	return &Unrecovered{
		What: what, Since: s.since(fault, since), Until: s.seconds(s.run.End - *fault),
		Sure: !blind && !lagging && !awaitsRules.MatchString(what),
	}
}

// unwellSince is the stamp from which, to the run's end, the workload lacked a ready pod or requests kept failing.
func (s *Search) unwellSince() *float64 {
	since := s.shortSince()
	const longestLull = 5000 // in a streak of failures
	reached := s.run.End
	for _, failure := range slices.Backward(s.failures) {
		if reached-failure.T > longestLull {
			break
		}
		reached, since = failure.T, min(since, failure.T)
	}
	if !s.run.Within(since) {
		return nil
	}
	return &since
}

// shortSince is the stamp from which the workload had fewer ready pods than it began with, or Never.
func (s *Search) shortSince() float64 {
	since := history.Never
	for _, ready := range slices.Backward(s.run.Subject.ReadyCounts()) {
		if ready.Count >= len(s.run.Replicas) || ready.T < s.run.Start {
			break
		}
		since = ready.T
	}
	return since
}

// watcherFellSilent reports whether every node went on to pods of which the watcher never told.
func (s *Search) watcherFellSilent() bool {
	listings, heard := s.service.Listings, -history.Never
	for _, line := range s.run.Changes {
		switch line.(type) {
		case *lines.Pod, *lines.Slice:
			heard = line.Header().T
		}
	}
	for _, router := range s.service.Routers {
		route := router.Routes[len(router.Routes)-1]
		if len(listings) == 0 || route.Sure <= heard || len(route.IPs) == 0 {
			return false
		}
		listed := listings[len(listings)-1].IPs
		if len(listed) == 0 || slices.Equal(slices.Sorted(slices.Values(route.IPs)), slices.Sorted(slices.Values(listed))) {
			return false
		}
	}
	return len(s.service.Routers) > 0
}

// inspectRecovery voids a run whose end the lab cannot vouch for.
func inspectRecovery(s *Search) finding {
	switch u := s.unrecovered(); {
	case u == nil || u.Sure:
		return finding{}
	case s.watcherFellSilent():
		return finding{flaw: "the lab's watcher fell silent, so the record does not show whether the workload recovered"}
	default:
		return finding{flaw: "the cluster did not come to rest: " + u.What}
	}
}

// stuck words the first run whose workload did not recover, among those that are sure or those that are not.
func stuck(runs []Assessment, sure bool) string {
	// A run that was broken off has no word on this, but may have waited far longer than any that came to rest.
	const leastWait = 30_000
	longest := 0.0
	for _, run := range runs {
		if run.Counted() {
			longest = max(longest, run.length)
		}
	}
	for i, number := range Numbers(runs) {
		where := "run " + fmt.Sprint(number)
		if number == 0 {
			where = "a warm-up"
		}
		switch u := runs[i].Unrecovered; {
		case u != nil && u.Sure == sure:
			return fmt.Sprintf("in %s: %s", where, u)
		case !sure && runs[i].unwell > max(leastWait, 2*longest):
			return fmt.Sprintf("in %s: it had been unwell for %s when the run was broken off", where, words.Duration(runs[i].unwell))
		}
	}
	return ""
}
