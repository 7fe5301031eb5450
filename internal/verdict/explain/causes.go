package explain

import "iter"

// cause is one way in which a request can fail.
type cause struct {
	name, summary string
	// symptoms are those that it can produce.
	symptoms symptom
	// podless says that it holds whichever pod took the request, so its functions must allow for none.
	podless bool
	// needs, if set, tells the runs in which it can fit at all.
	needs func(*scene) bool
	// fits reports whether the record shows it. It runs for every failure, so it must not allocate.
	fits func(*failure) bool
	// evidence and fix word a failure that fits.
	evidence, fix func(*failure) string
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
	// A proxy stood between.
	&proxyToStoppedPod,
	&proxyToGonePod,
	&proxyWithoutEndpoint,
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
	&notYetListening,
	&killedAtGrace,
	&sidecarExited,
	&listenerClosed,
	&exitedInFlight,
	&failedWhileStopping,
	// The pod was running.
	&portClosed,
	&outranAutoscaler,
	&listenQueueFull,
	&dependencyFailed,
	&deniedByPolicy,
	&meshProxyRestarted,
	&sidecarNoHost,
	&sidecarTimeout,
	&sidecarLostPod,
	&queuedBehind,
	&closedKeptConnection,
	&appError,
}

func (c *cause) describe(f *failure) Cause {
	evidence := c.evidence(f) + f.sidecarWords()
	if f.inferred && f.pod != nil {
		evidence += ". The record does not name this request's pod, and shows no other reason in any pod that it could have reached"
	}
	return Cause{
		Name: c.name, Failures: 1, Summary: c.summary, Evidence: evidence, Fix: c.fix(f),
		Workload: f.Settings.Workload, Namespace: f.Settings.Namespace, Hop: Hop{Clients, f.Settings.Workload},
	}
}

// diagnoses yields each failure of the run with its cause. The failure is valid until the next.
func (s *scene) diagnoses() iter.Seq2[*failure, *cause] {
	return func(yield func(*failure, *cause) bool) {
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
			told, c := &f, diagnose(&f)
			if f.kept && f.is(silent) && f.LocalPort > 0 {
				on := s.socket(f.Node, f.LocalPort)
				switch earlier := silences[on]; {
				case c != &unknown:
					silences[on] = &silence{f, c, f.end}
				case earlier != nil && f.T <= earlier.until:
					told, c, earlier.until = &earlier.first, earlier.cause, f.end
					told.Request = request
				}
			}
			if !yield(told, c) {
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
			if f.is(c.symptoms) && (c.podless || f.pod != nil) && (c.needs == nil || c.needs(f.scene)) {
				*list = append(*list, i)
			}
		}
	}
	return *list
}
