package tune

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
)

// The margin over the slowest propagation that was measured.
const (
	marginShare = 0.5
	leastMargin = time.Second
)

// sleepFor returns the sleep that covers a propagation, in whole seconds, and the margin in it before rounding.
func sleepFor(propagation time.Duration) (seconds int64, margin time.Duration) {
	margin = max(time.Duration(float64(propagation)*marginShare), leastMargin)
	return ceilSeconds(propagation + margin), margin
}

func ceilSeconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

// Setting is a change to a pod template. The zero value changes nothing.
type Setting struct {
	// Grace is the new terminationGracePeriodSeconds, or 0 to keep it.
	Grace int64
	Hooks []Hook
}

// Hook is a container's new preStop hook.
type Hook struct {
	Container string
	PreStop   corev1.LifecycleHandler
}

// demand is what a pod must give.
type demand struct {
	// sleep is how long every container must go on before it is told to stop, and
	// drain how long it must have after that, in seconds.
	sleep, drain int64
	// native says that the cluster has the sleep action.
	native bool
}

// propose returns the least change that meets a demand, and notes on it. It never shortens a sleep
// or the grace, and it lengthens the grace by the added sleep so that the app keeps the time it had.
// Every container sleeps, or a proxy beside the app would stop first. Native sidecars stop last anyway.
func propose(spec *corev1.PodSpec, want demand) (setting Setting, notes []string) {
	var added, longest int64
	for i := range spec.Containers {
		container := &spec.Containers[i]
		existing := amend.PreStop(container)
		has := amend.LeadingSleep(existing)
		longest = max(longest, has, want.sleep)
		if has >= want.sleep {
			continue
		}
		hook, note := amend.Lengthen(existing, want.sleep, want.native)
		if note != "" {
			notes = append(notes, fmt.Sprintf("Container %s %s.", container.Name, note))
		}
		if hook != nil {
			setting.Hooks = append(setting.Hooks, Hook{container.Name, *hook})
			added = max(added, want.sleep-has)
		}
	}
	grace := amend.GraceOf(spec)
	if needed := max(grace+added, longest+want.drain); needed > grace {
		setting.Grace = needed
	}
	return setting, notes
}

// Empty reports whether the setting changes nothing.
func (s Setting) Empty() bool { return s.Grace == 0 && len(s.Hooks) == 0 }

// applyTo makes the change in a pod's spec.
func (s Setting) applyTo(spec *corev1.PodSpec) {
	if s.Grace != 0 {
		spec.TerminationGracePeriodSeconds = &s.Grace
	}
	for _, hook := range s.Hooks {
		container := &spec.Containers[slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == hook.Container })]
		amend.SetPreStop(container, &hook.PreStop)
	}
}

// patch is the setting as a strategic merge patch of any controller.
type patch struct {
	Spec struct {
		Template struct {
			Spec struct {
				Grace      int64            `json:"terminationGracePeriodSeconds,omitempty"`
				Containers []patchContainer `json:"containers,omitempty"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type patchContainer struct {
	Name      string           `json:"name"`
	Lifecycle corev1.Lifecycle `json:"lifecycle"`
}

func (s Setting) patch() (p patch) {
	spec := &p.Spec.Template.Spec
	spec.Grace = s.Grace
	for _, hook := range s.Hooks {
		spec.Containers = append(spec.Containers, patchContainer{hook.Container, corev1.Lifecycle{PreStop: &hook.PreStop}})
	}
	return p
}

// JSON returns the setting as a patch for "kubectl patch".
func (s Setting) JSON() string { return string(amend.PlainJSON(s.patch())) }

// YAML returns the setting as the lines of a manifest.
func (s Setting) YAML() string {
	text, _ := yaml.Marshal(s.patch()) // plain data
	return string(text)
}
