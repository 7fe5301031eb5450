package tune

import (
	"encoding/json"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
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
		var existing *corev1.LifecycleHandler
		if container.Lifecycle != nil {
			existing = container.Lifecycle.PreStop
		}
		has := leadingSleep(existing)
		longest = max(longest, has, want.sleep)
		if has >= want.sleep {
			continue
		}
		hook, note := lengthen(existing, want)
		if note != "" {
			notes = append(notes, fmt.Sprintf("Container %s %s.", container.Name, note))
		}
		if hook != nil {
			setting.Hooks = append(setting.Hooks, Hook{container.Name, *hook})
			added = max(added, want.sleep-has)
		}
	}
	grace := graceOf(spec)
	if needed := max(grace+added, longest+want.drain); needed > grace {
		setting.Grace = needed
	}
	return setting, notes
}

func graceOf(spec *corev1.PodSpec) int64 {
	return ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

// firstSleep finds a sleep at the head of a script. One that comes after a command such
// as "nginx -s quit" keeps no listener open.
var firstSleep = regexp.MustCompile(`^\s*(?:[/\w]*/)?sleep\s+(\d+)(?:\.\d+)?s?\s*(?:$|;|&&|\n)`)

// scriptOf returns the script of a command such as "sh -c SCRIPT".
func scriptOf(command []string) (string, bool) {
	if len(command) >= 3 && strings.HasSuffix(path.Base(command[0]), "sh") && strings.HasPrefix(command[1], "-") && strings.HasSuffix(command[1], "c") {
		return command[2], true
	}
	return "", false
}

// leadingSleep returns the whole seconds for which a hook sleeps before it does anything else.
func leadingSleep(hook *corev1.LifecycleHandler) int64 {
	switch {
	case hook == nil || hook.Sleep == nil && hook.Exec == nil:
		return 0
	case hook.Sleep != nil:
		return hook.Sleep.Seconds
	}
	script, isScript := scriptOf(hook.Exec.Command)
	if !isScript {
		script = strings.Join(hook.Exec.Command, " ")
	}
	if match := firstSleep.FindStringSubmatch(script); match != nil {
		seconds, _ := strconv.ParseInt(match[1], 10, 64) // out of range gives the greatest value, which is right
		return seconds
	}
	return 0
}

// lengthen returns a hook that sleeps long enough and then does what the existing one did, or nil if there can be none.
func lengthen(existing *corev1.LifecycleHandler, want demand) (hook *corev1.LifecycleHandler, note string) {
	exec := func(command ...string) *corev1.LifecycleHandler {
		return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
	}
	seconds := strconv.FormatInt(want.sleep, 10)
	switch {
	case existing == nil && !want.native:
		return exec("sleep", seconds), "needs a sleep command in its image, since the native sleep came with Kubernetes 1.30"
	case existing == nil || existing.Sleep != nil:
		return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: want.sleep}}, ""
	case existing.Exec == nil:
		return nil, fmt.Sprintf("has an HTTP preStop hook, and a hook can do only one thing: make that handler wait %d s before it does its work", want.sleep)
	}
	command := slices.Clone(existing.Exec.Command)
	if script, isScript := scriptOf(command); isScript {
		if at := firstSleep.FindStringSubmatchIndex(script); at != nil {
			command[2] = script[:at[2]] + seconds + script[at[3]:]
		} else {
			command[2] = "sleep " + seconds + "; " + script
		}
		return exec(command...), "keeps its preStop script, after the sleep"
	}
	if len(command) == 2 && path.Base(command[0]) == "sleep" && firstSleep.MatchString("sleep "+command[1]) {
		return exec(command[0], seconds), ""
	}
	// The command stays a list of arguments, so nothing in it is read by the shell.
	return exec(append([]string{"sh", "-c", "sleep " + seconds + `; exec "$@"`, "preStop"}, command...)...),
		"keeps its preStop command, after the sleep, which needs sh and sleep in its image"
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
		lifecycle := ptr.Deref(container.Lifecycle, corev1.Lifecycle{})
		lifecycle.PreStop = &hook.PreStop
		container.Lifecycle = &lifecycle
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
func (s Setting) JSON() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s.patch()) // plain data
	return strings.TrimSpace(text.String())
}

// YAML returns the setting as the lines of a manifest.
func (s Setting) YAML() string {
	text, _ := yaml.Marshal(s.patch()) // plain data
	return string(text)
}
