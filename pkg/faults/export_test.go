package faults

import (
	"slices"
	"testing"
)

// AddKind puts a kind into the table for the length of a test.
func AddKind(t *testing.T, kind Kind) {
	before := kinds
	kinds = append(slices.Clone(kinds), kind)
	t.Cleanup(func() { kinds = before })
}

// StarveDependency is all that the file of a new kind would hold.
var StarveDependency = Kind{
	Name: "starve-dependency", Family: process,
	Summary:  "Starve the dependency of CPU",
	Settings: []Setting{durationSetting, flapSetting, quotaSetting, periodSetting},
	complete: cpuThrottle.complete,
	plan:     func(Spec, Subject) Plan { return timed(Step{Op: OpThrottle, On: Dependency}, ThrottledTime) },
}
