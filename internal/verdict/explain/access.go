package explain

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// accessLog holds the failures that the clients' sidecars logged, by the client's connection and in order of time.
type accessLog map[callerPort][]*lines.Access

type callerPort struct {
	pod  string
	port int
}

const (
	// logGrain allows for Envoy cutting its times to the millisecond, and for their conversion.
	logGrain = 2
	// relayTime bounds how far apart a sidecar and its client see the end of one request.
	relayTime = 100
)

func (log *accessLog) add(line *lines.Access) {
	from, err := netip.ParseAddrPort(line.From)
	if err != nil || line.Inbound || !line.Failed() {
		return
	}
	if *log == nil {
		*log = accessLog{}
	}
	caller := callerPort{line.Pod, int(from.Port())}
	entries := (*log)[caller]
	// Lines come in the order in which the requests ended.
	(*log)[caller] = slices.Insert(entries, sort.Search(len(entries), func(i int) bool { return entries[i].T > line.T }), line)
}

// of returns the sidecar's line about a request, or nil.
func (log accessLog) of(r *lines.Request) *lines.Access {
	entries, end := log[callerPort{r.Client, r.LocalPort}], r.T+r.Duration
	for i := sort.Search(len(entries), func(i int) bool { return entries[i].T >= r.T-logGrain }); i < len(entries) && entries[i].T <= end+logGrain; i++ {
		if math.Abs(entries[i].T+entries[i].Duration-end) <= relayTime {
			return entries[i]
		}
	}
	return nil
}

// readAccessLog replaces what the client saw of its sidecar with what the sidecar saw of the pod.
func (f *failure) readAccessLog() {
	if f.logged = f.accessLog.of(f.Request); f.logged == nil {
		return
	}
	if p := f.at(f.logged.Upstream, f.T); p != nil {
		f.pod, f.chosen, f.kept, f.dialed = p, f.T, false, true
	}
	switch {
	case f.flagged("UF"):
		f.symptom, f.unconnected = refused|silent, true
	case f.flagged("UC", "UR"):
		f.symptom = broken
	case f.flagged("UT", "SI"):
		f.symptom = silent
	case f.logged.Details == "via_upstream" && f.Backend != "":
		f.symptom = answered // with no name on it, the answer may be that of the pod's own sidecar
	}
}

// flagged reports whether the sidecar gave the request any of these response flags.
func (f *failure) flagged(wanted ...string) bool {
	if f.logged == nil {
		return false
	}
	for flag := range strings.SplitSeq(f.logged.Flags, ",") {
		if slices.Contains(wanted, flag) {
			return true
		}
	}
	return false
}

var flagMeanings = map[string]string{
	"UF": "the connect failed", "UC": "the pod's side closed the connection", "UR": "the pod's side reset the stream",
	"UH": "no healthy host", "UO": "a circuit breaker was open", "UT": "the route's timeout passed", "SI": "the stream was idle for too long",
	"URX": "no retry was left", "NR": "no route", "NC": "no cluster", "DC": "the client gave up", "LR": "the sidecar reset it",
	"FI": "a fault was injected", "DI": "a delay was injected", "RL": "a rate limit was reached", "UAEX": "an external authorizer refused it",
}

// sidecarWords is a sentence to follow a cause's evidence, if the sidecar had something to add.
func (f *failure) sidecarWords() string {
	if f.logged == nil || f.logged.Flags == "" {
		return ""
	}
	var flags []string
	for flag := range strings.SplitSeq(f.logged.Flags, ",") {
		if meaning := flagMeanings[flag]; meaning != "" {
			flag += " (" + meaning + ")"
		}
		flags = append(flags, flag)
	}
	text := ". The client's sidecar logged " + strings.Join(flags, " and ")
	if f.logged.Attempts > 1 {
		text += fmt.Sprintf(" after %d attempts", f.logged.Attempts)
	}
	return text
}

// hiddenByRetries counts the requests that succeeded only because a sidecar sent them again.
func hiddenByRetries(s *scene) risk {
	hidden := 0
	for _, line := range s.run.Lines {
		if entry, is := line.(*lines.Access); is && !entry.Inbound && !entry.Failed() && entry.Attempts > 1 && s.run.Within(entry.T) {
			hidden++
		}
	}
	if hidden == 0 {
		return risk{}
	}
	return risk{
		kind: "retried", severity: float64(hidden), text: fmt.Sprintf("The clients' sidecars saved %d of the requests by sending them again", hidden),
		advice: " A caller outside the mesh, or on a route with no retries, would have lost them.",
	}
}
