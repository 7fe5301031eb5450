// Package faults describes each fault as plain data.
//
// A Spec asks for a fault of some Kind. NewPlan turns it into a Plan: the steps
// that prepare, inject, heal and restore it, and the evidence that it took
// effect. Nothing here touches a cluster.
package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Kind is one kind of fault.
type Kind struct {
	Name    string
	Family  string // lifecycle, process, network or mesh
	Summary string
	Help    string
	Example string
	// Graceful says that Kubernetes gives the pod notice, so that no request need fail.
	Graceful bool
	// Settings are the parts of a Spec that this kind reads.
	Settings []Setting

	// of lists the choices for Spec.Of. The first is the default.
	of []Party
	// complete fills in the defaults, and refuses settings that do not go together.
	complete func(*Spec) error
	// plan must accept the zero Subject, by which a Spec's needs are found.
	plan func(Spec, Subject) Plan
	// refuse says why the fault cannot work on a subject, beyond the plan's needs.
	refuse func(Spec, Subject) error
}

const (
	lifecycle = "lifecycle"
	process   = "process"
	network   = "network"
)

const (
	second      = Duration(time.Second)
	millisecond = Duration(time.Millisecond)
	// usualDuration outlasts three failed probes two seconds apart, and lets six runs fit in two minutes.
	usualDuration = 8 * second
)

var kinds = []Kind{
	podDeletion, rollingUpdate, nodeDrain, scaleIn, autoscale, crash, oomKill, livenessRestart, rollout,
	appStall, cannotServe, cpuThrottle, freezeProcess,
	blackhole, rst, peerGone, latency, idle, zoneLoss,
	authorizationPolicy, ztunnelRestart, certificateExpiry,
}

// Kinds lists every kind but Exec, family by family.
func Kinds() []Kind { return slices.Clone(kinds) }

// Lookup finds a kind by its name.
func Lookup(name string) (Kind, error) {
	var names []string
	for _, kind := range append(Kinds(), Exec) {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return Kind{}, fmt.Errorf("there is no fault called %q: choose one of %s", name, strings.Join(names, ", "))
}

// Complete returns spec with its kind's defaults filled in, or all that is wrong with it.
func Complete(spec Spec) (Spec, error) {
	kind, err := Lookup(spec.Kind)
	if err != nil {
		return spec, err
	}
	if err := errors.Join(kind.checkSettings(spec), kind.completeOf(&spec)); err != nil {
		return spec, err
	}
	if kind.complete != nil {
		err = kind.complete(&spec)
	}
	return spec, err
}

func (k Kind) checkSettings(spec Spec) error {
	var problems []error
	for _, setting := range settings {
		value := setting.field(&spec)
		reads := slices.ContainsFunc(k.Settings, func(s Setting) bool { return s.Flag == setting.Flag })
		if !reads && value.isSet() {
			problems = append(problems, fmt.Errorf("%s has no setting %s: leave it out", k.Name, setting.Flag))
		} else if err := value.check(); err != nil {
			problems = append(problems, fmt.Errorf("%s %w", setting.Flag, err))
		}
	}
	return errors.Join(problems...)
}

func (k Kind) completeOf(spec *Spec) error {
	switch {
	case len(k.of) == 0:
	case spec.Of == "":
		spec.Of = string(k.of[0])
	case !slices.Contains(k.of, Party(spec.Of)):
		return fmt.Errorf("%s cannot be of %q: choose %s", k.Name, spec.Of, either(k.of))
	}
	return nil
}

// either writes two or more parties as "a, b or c".
func either(parties []Party) string {
	names := make([]string, len(parties))
	for i, party := range parties {
		names[i] = string(party)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// fill gives a setting its default unless it has a value.
func fill(setting *Duration, usual Duration) {
	if *setting == 0 {
		*setting = usual
	}
}

// lasting completes a kind whose only default is its duration.
func lasting(usual Duration) func(*Spec) error {
	return func(spec *Spec) error {
		fill(&spec.Duration, usual)
		return nil
	}
}
