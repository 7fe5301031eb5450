package explain

import (
	"fmt"
)

var sidecarExited = cause{
	name:     "sidecar-exited-first",
	summary:  "a sidecar exited before the app had drained: the pod's containers stopped in the wrong order",
	symptoms: anySymptom,
	needs:    anyPod(func(p *pod) bool { return len(p.containers) > 1 }),
	fits:     func(f *failure) bool { return f.sidecarGone() != nil || f.stillWaiting() != nil },
	evidence: func(f *failure) string {
		p := f.pod
		if gone := f.sidecarGone(); gone != nil {
			return fmt.Sprintf("in %s, container %s stopped %s, while %s still served; %s",
				p.name, gone.name, relative(p.stopped(gone), p.deleted, "the deletion"), p.app.name, f.fate())
		}
		return fmt.Sprintf("in %s, container %s, which holds the port, stopped %s, while %s was still in its preStop hook; %s",
			p.name, p.app.name, relative(p.signalled(), p.deleted, "the deletion"), f.stillWaiting().name, f.fate())
	},
	fix: func(f *failure) string {
		early := f.sidecarGone()
		if early == nil {
			early = f.pod.app
		}
		return fmt.Sprintf("keep %s running until the other container has drained: give it a preStop sleep that is at least as long or, "+
			"if it is the helper, make it a native sidecar (an init container with restartPolicy: Always)", early.name)
	},
}

// stopped is when another container of a deleted pod exited or, if sooner, when a port closed after its stop signal.
func (p *pod) stopped(c *container) float64 {
	exited, signalled := p.sinceDeletion(c.exits), p.sinceDeletion(c.stops)
	if closed := p.lostOtherPort.next(signalled); closed < p.signalled() {
		return min(closed, exited)
	}
	return exited
}

// sidecarGone returns another container of the pod that had stopped while the serving one was still at work, or nil.
func (f *failure) sidecarGone() *container {
	p := f.pod
	if len(p.containers) == 1 || f.failedAtRest(f.Outcome) {
		return nil
	}
	for _, c := range p.containers[1:] {
		stopped := p.stopped(c)
		if stopped > f.end+skew {
			continue
		}
		// Once the serving container is stopping too, it could be failing by itself. Then it takes
		// an answer of its own, and a sign that the other mattered: a port that went with it.
		if !f.stopping() || f.symptom == answered && p.lostOtherPort.next(p.sinceDeletion(c.stops)) <= min(stopped, f.end)+skew {
			return c
		}
	}
	return nil
}

// stillWaiting returns a container that was in its preStop hook, and listening, behind a serving container that had stopped.
func (f *failure) stillWaiting() *container {
	p := f.pod
	if len(p.containers) == 1 || p.signalled() > f.end || !f.is(unanswered) {
		return nil
	}
	at := p.signalled() + watchLag
	for _, c := range p.containers[1:] {
		if settings := f.settings(c.name); settings.PreStop != "" && !settings.Sidecar && c.name != "istio-proxy" &&
			p.sinceDeletion(c.stops) > at && p.backstage.during(at, at) != nil {
			return c
		}
	}
	return nil
}
