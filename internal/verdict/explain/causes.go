package explain

import (
	"iter"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// cause is one way in which a request can fail.
type cause struct {
	name, summary string
	// symptoms are those that it can produce.
	symptoms symptom
	// podless says that it holds whichever pod took the request, so its functions must allow for none.
	podless bool
	// inPod says that it holds between the processes of one pod too.
	inPod bool
	// circumstantial says that it rests on the pod's state alone, so that a call of that pod which broke is the better reason.
	circumstantial bool
	// needs, if set, tells the runs in which it can fit at all.
	needs func(*scene) bool
	// fits reports whether the record shows it. It runs for every failure, so it must not allocate.
	fits func(*failure) bool
	// evidence words a failure that fits, and fix gives the changes that the workload admits.
	evidence func(*failure) string
	fix      func(*failure) []Remedy
}

// causes are tried in order, and the first that fits is the cause. So one that
// is the reason behind another comes before it.
var causes = []*cause{
	&sidecarOverflow,
	&sidecarNoRoute,
	&sidecarInjected,
	// A stream was cut.
	&streamsHeldUntilKill,
	&streamCut,
	// The caller is to blame, or must cope.
	&dnsFailed,
	&neverReconnected,
	&resolvedOnce,
	&dependencyHarmed,
	&dependencyAway,
	// The Service lists what it should not, or nothing on this node.
	&foreignPod,
	&routedUnready,
	&noLocalEndpoint,
	// A proxy picked the pod.
	&proxyToStoppedPod,
	&proxyToGonePod,
	&proxyWithoutEndpoint,
	&proxySlowToAdd,
	// The client picked the pod.
	&staleDNS,
	&stalePool,
	// The request should not have gone where it went.
	&staleConntrack,
	&staleRules,
	&noReadyEndpoint,
	&keptConnection,
	// The pod, or the way to it, was harmed.
	&silentNode,
	&silentPod,
	&stalledPod,
	&throttledPod,
	&connectionsReset,
	&forgottenConnection,
	&delayedPackets,
	&cannotServe,
	// The pod was starting or stopping.
	&livenessRestart,
	&crashed,
	&containerDown,
	&loopbackListener,
	&notYetListening,
	&killedAtGrace,
	&sidecarExited,
	&listenerClosed,
	&stoppedAccepting,
	&exitedInFlight,
	&failedWhileStopping,
	// The pod was running.
	&portClosed,
	&outranAutoscaler,
	&dependencyFailed,
	&idleTimeout,
	&readyTooSoon,
	&listenQueueFull,
	&deniedByPolicy,
	&meshProxyRestarted,
	&sidecarNoHost,
	&sidecarTimeout,
	&sidecarLostPod,
	&queuedBehind,
	&closedKeptConnection,
	&appError,
}

// newCause begins a Cause in the scene's workload, or in the one that its main remedy is for.
func (s *scene) newCause(c *cause, remedies []Remedy) Cause {
	told := Cause{Name: c.name, Summary: c.summary, Fix: s.told(remedies), Remedies: remedies}
	owner := s.remedy(InApp, "")
	if len(remedies) > 0 {
		owner = remedies[0]
	} else if s.hop != nil && s.hop.To == nil {
		owner = s.forCaller("")
	}
	told.Workload, told.Namespace = owner.Workload, owner.Namespace
	return told
}

func (d finding) describe() Cause {
	f := d.failure
	told := f.newCause(d.cause, d.cause.fix(f))
	told.Failures, told.Hop, told.Timed, told.At = 1, d.place(), f.hop != nil, f.began
	told.Evidence = d.cause.evidence(f) + f.sidecarWords()
	if f.pod != nil {
		told.Pod, told.Phase, told.Kernel = f.pod.Name, f.phase(), f.kernelWords()
		if f.inferred {
			told.Evidence += ". The record does not name this request's pod, and shows no other reason in any pod that it could have reached"
		}
	}
	if away := d.dueTo(); away != nil {
		told.DueTo = f.header.Original(*away.Settings)
		told.Evidence += ". The pod could not reach " + told.DueTo + ", which was away"
	}
	told.Evidence += d.linkWords()
	return told
}

// findings yields each failed request of the run with its finding, which is valid until the next.
func (s *scene) findings() iter.Seq2[*lines.Request, finding] {
	return func(yield func(*lines.Request, finding) bool) {
		failed := s.run.Failures
		connections := s.connectionsOf(failed)
		// A connection stays silent for a while after a harm has ended, since TCP backs off.
		type silence struct {
			first failure
			cause *cause
			until float64
		}
		silences := map[socket]*silence{}
		var f failure
		for _, request := range failed {
			s.trace(&f, request, connections)
			s.tries = 0
			found := f.locate()
			if f.kept && f.is(silent) && f.LocalPort > 0 {
				on := s.socket(f.Node, f.LocalPort)
				switch earlier := silences[on]; {
				case found.cause != &unknown:
					silences[on] = &silence{*found.failure, found.cause, f.end}
				case earlier != nil && f.T <= earlier.until:
					found, earlier.until = finding{failure: &earlier.first, cause: earlier.cause}, f.end
					if found.origin = request; found.exchange == nil {
						found.Request = request
					}
				}
			}
			if !yield(request, found) {
				return
			}
		}
	}
}

// diagnose finds a failure's cause. If its pod is not known, every pod that it could have
// reached is tried, and a cause that needs a pod stands only if no pod suggests another.
func diagnose(f *failure) *cause {
	best := firstFit(f)
	if f.pod == nil && !f.flagged("UH") { // with no host, it reached no pod
		var suspect *pod
		suspected := len(causes)
		f.inferred = true
		for _, f.pod = range f.candidates() {
			switch i := firstFit(f); {
			case i >= best:
			case suspect == nil || i == suspected:
				suspect, suspected = f.pod, i
			default:
				suspected = len(causes)
			}
		}
		if f.pod = nil; suspected < best {
			f.pod, best = suspect, suspected
		}
	}
	if best == len(causes) {
		return &unknown
	}
	return causes[best]
}

// firstFit returns the place in the table of the first cause that fits, or the table's length.
func firstFit(f *failure) int {
	for _, i := range f.possible() {
		if causes[i].fits(f) {
			return i
		}
	}
	return len(causes)
}

// shortlists holds the places of the causes worth trying, without a pod and with one, by symptom.
type shortlists [2][anySymptom + 1][]int

func (f *failure) possible() []int {
	list := &f.shortlists[0][f.symptom]
	if f.pod != nil {
		list = &f.shortlists[1][f.symptom]
	}
	if *list == nil {
		*list = []int{}
		for i, c := range causes {
			if f.is(c.symptoms) && (c.podless || f.pod != nil) && (c.inPod || !f.within()) && (c.needs == nil || c.needs(f.scene)) {
				*list = append(*list, i)
			}
		}
	}
	return *list
}
