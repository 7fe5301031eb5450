package amend

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/internal/lint"
)

// GraceOf returns a pod's grace period in seconds.
func GraceOf(spec *corev1.PodSpec) int64 {
	return ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

// PreStop returns a container's hook, or nil.
func PreStop(c *corev1.Container) *corev1.LifecycleHandler {
	return ptr.Deref(c.Lifecycle, corev1.Lifecycle{}).PreStop
}

// SetPreStop gives a container a hook, and keeps the rest of its lifecycle.
func SetPreStop(c *corev1.Container, hook *corev1.LifecycleHandler) {
	c.Lifecycle = new(ptr.Deref(c.Lifecycle, corev1.Lifecycle{}))
	c.Lifecycle.PreStop = hook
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

func onlySleeps(command []string) bool {
	return len(command) == 2 && path.Base(command[0]) == "sleep" && firstSleep.MatchString("sleep "+command[1])
}

func execHook(command ...string) *corev1.LifecycleHandler {
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
}

// LeadingSleep returns the whole seconds for which a hook sleeps before it does anything else.
func LeadingSleep(hook *corev1.LifecycleHandler) int64 {
	_, first := lint.SleepOf(&corev1.Container{Lifecycle: &corev1.Lifecycle{PreStop: hook}})
	return int64(first / time.Second)
}

// Lengthen returns a hook that sleeps long enough and then does what the existing one did, or nil if
// there can be none. The note is a clause about the container. Native says that the cluster has the sleep action.
func Lengthen(existing *corev1.LifecycleHandler, sleep int64, native bool) (hook *corev1.LifecycleHandler, note string) {
	seconds := strconv.FormatInt(sleep, 10)
	switch {
	case existing == nil && !native:
		return execHook("sleep", seconds), "needs a sleep command in its image, since the native sleep came with Kubernetes 1.30"
	case existing == nil || existing.Sleep != nil:
		return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: sleep}}, ""
	case existing.Exec == nil:
		return nil, fmt.Sprintf("has an HTTP preStop hook, and a hook can do only one thing: make that handler wait %d s before it does its work", sleep)
	}
	command := slices.Clone(existing.Exec.Command)
	if script, isScript := scriptOf(command); isScript {
		if at := firstSleep.FindStringSubmatchIndex(script); at != nil {
			command[2] = script[:at[2]] + seconds + script[at[3]:]
		} else {
			command[2] = "sleep " + seconds + "; " + script
		}
		return execHook(command...), "keeps its preStop script, after the sleep"
	}
	if onlySleeps(command) {
		return execHook(command[0], seconds), ""
	}
	// The command stays a list of arguments, so nothing in it is read by the shell.
	return execHook(append([]string{"sh", "-c", "sleep " + seconds + `; exec "$@"`, "preStop"}, command...)...),
		"keeps its preStop command, after the sleep, which needs sh and sleep in its image"
}

var signalName = regexp.MustCompile(`^SIG([A-Z]+\d?)$`)

// thenSignal returns a hook that does what the existing one did, and then signals the server and waits for
// it. Without the wait, the kubelet's own signal would follow at once and cut the drain short.
func thenSignal(existing *corev1.LifecycleHandler, signal string) (*corev1.LifecycleHandler, error) {
	name := signalName.FindStringSubmatch(signal)
	if name == nil {
		return nil, fmt.Errorf("cannot be sent %q", signal)
	}
	stop := "kill -s " + name[1] + " 1; while kill -0 1; do sleep 1; done"
	switch {
	case existing == nil:
		return execHook("sh", "-c", stop), nil
	case existing.Sleep != nil || existing.Exec != nil && onlySleeps(existing.Exec.Command):
		return execHook("sh", "-c", fmt.Sprintf("sleep %d; %s", LeadingSleep(existing), stop)), nil
	case existing.Exec == nil:
		return nil, errors.New("has an HTTP preStop hook, and a hook can do only one thing")
	}
	return execHook(append([]string{"sh", "-c", `"$@"; ` + stop, "preStop"}, existing.Exec.Command...)...), nil
}
