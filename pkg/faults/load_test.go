package faults

import (
	"slices"
	"strings"
	"testing"
)

func TestLoadsAreReadAsKubernetesWritesAmounts(t *testing.T) {
	for text, want := range map[string][]Load{
		"cpu=250m":                       {{CPU: 250}},
		"cpu=1.1, memory=1.5Gi":          {{CPU: 1100, Memory: 1536}},
		"cpu=0.0001":                     {{CPU: 1}},
		"metric=7.5;rate=40,duration=1m": {{Metric: 7.5}, {Rate: 40, Duration: 60 * second}},
	} {
		var got []Load
		if err := (loadsField{&got}).Set(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestABadLoadIsToldItsRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"cpu=250":           "write millicores with an m",
		"cpu=-1":            "such as 250m",
		"cpu=1e3m":          "such as 250m",
		"memory=64":         "in Mi or Gi",
		"memory=64M":        "in Mi or Gi",
		"memory=5Gi":        "up to 4Gi",
		"rate=NaN":          "not a number",
		"metric=Inf":        "0 to 1e12",
		"cpu=1;duration=1s": "2 lasts 1s: use 5s to 1h",
		"disk=1Gi":          "write cpu, memory, metric, rate or duration",
		"":                  "no part of a load",
	} {
		spec := Spec{Kind: "autoscale"}
		err := loadSetting.In(&spec).Set(text)
		if err == nil {
			_, err = Complete(spec)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestAutoscaleRefusesWhatCannotScale(t *testing.T) {
	for want, c := range map[string]struct {
		spec    Spec
		subject Subject
	}{
		"a DaemonSet has no replica count": {subject: Subject{Kind: daemonSet, Replicas: 2}},
		"--max-replicas above 3":           {Spec{MaxReplicas: 3}, Subject{Replicas: 3, BuiltIn: true}},
		"give your workload requests":      {Spec{Loads: []Load{{Rate: 10}, {CPU: 100}}}, Subject{Replicas: 1}},
		"whole seconds":                    {Spec{Stabilization: second / 2}, Subject{Replicas: 1}},
		"cpu or memory":                    {Spec{Resource: "disk"}, Subject{Replicas: 1}},
	} {
		c.spec.Kind = "autoscale"
		if _, err := NewPlan(c.spec, c.subject); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("cpu=1.5,memory=64Mi,metric=1e3,rate=0.5,duration=90s")
	f.Add("cpu=0")
	f.Fuzz(func(t *testing.T, text string) {
		load, err := parseLoad(text)
		if err != nil || load.check() != nil {
			return
		}
		if again, err := parseLoad(load.String()); err != nil || again != load {
			t.Errorf("%q is %+v, and %q is %+v, %v", text, load, load, again, err)
		}
	})
}
