package explain

import (
	"fmt"
)

var sidecarExited = cause{
	name:     "sidecar-exited-first",
	summary:  "a sidecar exited before the app had drained: the pod's containers stopped in the wrong order",
	symptoms: anySymptom,
	needs:    anyPod(func(p *pod) bool { return len(p.Containers) > 1 }),
	inPod:    true,
	fits:     func(f *failure) bool { return f.sidecarGone() != nil && f.cutter() == nil || f.stillWaiting() != nil },
	evidence: func(f *failure) string {
		p := f.pod
		if gone := f.sidecarGone(); gone != nil {
			return fmt.Sprintf("in %s, container %s stopped %s, while %s still served; %s",
				p.Name, gone.Name, relative(containerStopped(p, gone), p.Deleted, "the deletion"), p.App.Name, f.fate())
		}
		return fmt.Sprintf("in %s, container %s, which holds the port, stopped %s, while %s was still in its preStop hook; %s",
			p.Name, p.App.Name, relative(p.Signalled(), p.Deleted, "the deletion"), f.stillWaiting().Name, f.fate())
	},
	fix: func(f *failure) []Remedy {
		if early := f.sidecarGone(); early != nil {
			native := f.remedy(NativeSidecar, fmt.Sprintf("keep %s running until %s has drained: make it a native sidecar (an init container with restartPolicy: Always), "+
				"or give it a preStop sleep that is at least as long", early.Name, f.pod.App.Name))
			own := f.remedy(InApp, "keep "+early.Name+" running until it gets its stop signal: it is a native sidecar, and stopped by itself")
			native.Container, own.Container = early.Name, early.Name
			return f.firstOf(native, own)
		}
		waiting := f.settings(f.stillWaiting().Name)
		text := fmt.Sprintf("keep %s running until %s has drained: give it a preStop sleep that is at least as long or, "+
			"if it is the helper, make it a native sidecar (an init container with restartPolicy: Always)", f.pod.App.Name, waiting.Name)
		return f.firstOf(f.sleep(Sleep, f.serving(), max(milliseconds(waiting.PreStopSleep), f.routingTime()), text), f.remedy(Elsewhere, text))
	},
}

// containerStopped is when another container of a deleted pod exited or, if sooner, when a port closed after its stop signal.
func containerStopped(p *pod, c *container) float64 {
	exited, signalled := p.SinceDeletion(c.Exits), p.SinceDeletion(c.Stops)
	if closed := p.LostOtherPort.Next(signalled); closed < p.Signalled() {
		return min(closed, exited)
	}
	return exited
}

// sidecarGone returns another container of the pod that had stopped while the serving one was still at work, or nil.
func (f *failure) sidecarGone() *container {
	p := f.pod
	if len(p.Containers) == 1 || f.usual() {
		return nil
	}
	for _, c := range p.Containers[1:] {
		stopped := containerStopped(p, c)
		if stopped > min(f.end, p.Exited())+skew {
			continue
		}
		// Once the serving container is stopping too, it could be failing by itself. Then it takes
		// an answer of its own, and a sign that the other mattered: a port that went with it.
		if f.within() || !f.stopping() || f.symptom == answered && p.LostOtherPort.Next(p.SinceDeletion(c.Stops)) <= min(stopped, f.end)+skew {
			return c
		}
	}
	return nil
}

// stillWaiting returns a container that was in its preStop hook, and listening, behind a serving container that had stopped.
func (f *failure) stillWaiting() *container {
	p := f.pod
	if len(p.Containers) == 1 || p.Signalled() > f.end || !f.is(unanswered) || f.within() {
		return nil
	}
	at := p.Signalled() + watchLag
	for _, c := range p.Containers[1:] {
		if settings := f.settings(c.Name); settings.PreStop != "" && !settings.Sidecar && c.Name != "istio-proxy" &&
			p.SinceDeletion(c.Stops) > at && p.Backstage.During(at, at) != nil {
			return c
		}
	}
	return nil
}
