package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var (
	builtIn = Subject{Kind: "Deployment", Replicas: 3, BuiltIn: true, Dependency: true}
	kept    = Subject{Kind: "Deployment", Replicas: 3, BuiltIn: true, Dependency: true, Kept: true}
	own     = Subject{Kind: "Deployment", Replicas: 2}
)

// specOf reads "KIND flag=value ...", by way of the kind's own settings.
func specOf(t *testing.T, command string) Spec {
	t.Helper()
	words := strings.Fields(command)
	spec := Spec{Kind: words[0]}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		i := slices.IndexFunc(settings, func(s Setting) bool { return s.Flag == name })
		if err := settings[i].In(&spec).Set(value); err != nil {
			t.Fatal(err)
		}
	}
	return spec
}

func TestPlansRead(t *testing.T) {
	var got strings.Builder
	write := func(command, on string, subject Subject) {
		plan, err := NewPlan(specOf(t, command), subject)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&got, "== %s%s\n%s\n", command, on, plan)
	}
	for _, kind := range Kinds() {
		if (Spec{Kind: kind.Name}).Needs().Kept {
			write(kind.Name, ", kept connections", kept)
		} else {
			write(kind.Name, "", builtIn)
		}
	}
	write("app-stall flap=2s:3s,1s:4s", ", a user's workload", own)
	write("pod-deletion busy-proxy=true", ", kept connections", kept)
	write("freeze-process of=kube-proxy", "", builtIn)
	write("cannot-serve serves=true", "", builtIn)
	write("scale-in to=1", "", builtIn)
	write("blackhole of=target quiet=true retries=4", ", kept connections", kept)
	write("idle middlebox=3s", ", kept connections", kept)

	const golden = "testdata/plans.txt"
	if *update {
		if err := os.WriteFile(golden, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("the plans changed (-want +got); if that is meant, run with -update:\n%s", diff)
	}
}

func TestRefusalsNameTheRemedy(t *testing.T) {
	daemons := Subject{Kind: "DaemonSet", Replicas: 3}
	for _, c := range []struct {
		command string
		subject Subject
		want    string
	}{
		{"pod-delete", own, "choose one of pod-deletion, rolling-update"},
		{"crash duration=5s", own, "crash has no setting duration"},
		{"pod-deletion flap=1s:1s", own, "pod-deletion has no setting flap"},
		{"app-stall duration=-1s", own, "duration is -1s"},
		{"app-stall duration=8h", own, "at most 1h"},
		{"app-stall flap=1s:1s,0s:1s", own, "flap 2 rests 0s"},
		{"rst of=kube-proxy", own, "choose dependency, replicas or target"},
		{"freeze-process lead=1s", builtIn, "add --of kube-proxy"},
		{"freeze-process of=kube-proxy lead=5s", own, "make lead shorter"},
		{"freeze-process of=kube-proxy flap=1s:1s", own, "cannot flap"},
		{"cpu-throttle cpu-quota=500us", own, "1ms or more"},
		{"cpu-throttle cpu-period=2s", own, "from 1ms to 1s"},
		{"blackhole retries=256", builtIn, "at most 255"},
		{"blackhole", own, "--dependency, or choose --of replicas"},
		{"rollout", own, "name its Service with --dependency"},
		{"idle", own, "--connections 1"},
		{"blackhole of=target quiet=true", own, "--connections 1"},
		{"cannot-serve", own, "only the built-in server"},
		{"liveness-restart", own, "try app-stall"},
		{"node-drain", daemons, "leaves a DaemonSet's pods"},
		{"scale-in", daemons, "no replica count"},
		{"scale-in", Subject{Replicas: 1}, "start from 2"},
		{"scale-in to=2", own, "--to below 2"},
	} {
		if _, err := NewPlan(specOf(t, c.command), c.subject); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.command, err, c.want)
		}
	}
}

func TestSettingsRefuseBadText(t *testing.T) {
	for _, c := range []struct {
		setting Setting
		text    string
	}{{durationSetting, "5"}, {flapSetting, "5s"}, {flapSetting, "5s:"}, {toSetting, "0"}, {retriesSetting, "many"}, {quietSetting, "perhaps"}} {
		if err := c.setting.In(&Spec{}).Set(c.text); err == nil {
			t.Errorf("--%s took %q", c.setting.Flag, c.text)
		}
	}
}

func TestEveryFieldOfSpecIsASetting(t *testing.T) {
	if fields := reflect.TypeFor[Spec]().NumField() - 1; fields != len(settings) {
		t.Errorf("Spec has %d fields besides Kind, and there are %d settings", fields, len(settings))
	}
}

func TestNeeds(t *testing.T) {
	for command, want := range map[string]Needs{
		"app-stall":                    {},
		"latency":                      {Dependency: true},
		"latency of=replicas":          {},
		"freeze-process of=kube-proxy": {},
		"cannot-serve serves=true":     {BuiltIn: true},
		"idle":                         {Kept: true},
		"zone-loss":                    {Workers: 2},
		"node-drain":                   {Workers: 2},
	} {
		if got := specOf(t, command).Needs(); got != want {
			t.Errorf("%s needs %+v, want %+v", command, got, want)
		}
	}
}

func anyPlan(t *rapid.T) Plan {
	kind := rapid.SampledFrom(kinds).Draw(t, "kind")
	texts := map[string][]string{
		"duration": {"1ms", "400ms", "1s", "90s"}, "rest:duration": {"1s:2s", "1s:1s,3s:2s"},
		"int": {"1", "2"}, "bool": {"true"}, "string": {"dependency", "replicas", "target", "kube-proxy", "memory"},
		"load": {"cpu=250m", "rate=400,duration=1m;memory=1Gi"},
	}
	spec := Spec{Kind: kind.Name}
	for _, setting := range kind.Settings {
		if value := setting.In(&spec); rapid.Bool().Draw(t, "set "+setting.Flag) {
			if err := value.Set(rapid.SampledFrom(texts[value.Type()]).Draw(t, setting.Flag)); err != nil {
				t.Fatal(err)
			}
		}
	}
	plan, err := NewPlan(spec, Subject{
		Kind: "Deployment", Replicas: 3, Dependency: true,
		BuiltIn: rapid.Bool().Draw(t, "built-in"), Kept: rapid.Bool().Draw(t, "kept"),
	})
	if err != nil {
		t.Skip()
	}
	return plan
}

func TestEveryPlanUndoesAllThatItDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := anyPlan(t)
		steps := slices.Clone(plan.Prepare)
		for range plan.Cycles() {
			steps = slices.Concat(steps, plan.Inject, plan.Heal)
		}
		inForce := map[Step]bool{}
		for _, step := range append(steps, plan.Restore...) {
			if wordings[step.Op].undo == "" {
				continue
			}
			if step.Op == OpLoad && step.Count > 1 {
				continue // it takes the place of the load before it
			}
			if inForce[step.undone()] != step.Undo {
				t.Fatalf("%+v is done or undone twice in\n%s", step, plan)
			}
			inForce[step.undone()] = !step.Undo
		}
		for step, left := range inForce {
			if left {
				t.Fatalf("%s is never undone in\n%s", step.Op, plan)
			}
		}
	})
}

func TestEveryPlanIsWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := anyPlan(t)
		if len(plan.Evidence()) == 0 {
			t.Errorf("no evidence in\n%s", plan)
		}
		if heals := len(plan.Heal) > 0; heals != (plan.Spec.Duration > 0) {
			t.Errorf("a duration and a heal do not go together in\n%s", plan)
		}
		if text := plan.String(); strings.ContainsAny(text, "{}") || strings.Contains(text, " \n") {
			t.Errorf("words are missing in\n%s", text)
		}
		if again, err := Complete(plan.Spec); err != nil || !reflect.DeepEqual(again, plan.Spec) {
			t.Errorf("completing %+v again gives %+v, %v", plan.Spec, again, err)
		}
		var read Plan
		if text, err := json.Marshal(plan); err != nil || json.Unmarshal(text, &read) != nil || !reflect.DeepEqual(read, plan) {
			t.Errorf("%+v came back from JSON as %+v (%v)", plan, read, err)
		}
	})
}

// Autoscale has a schedule of loads in the place of flaps.
func TestEveryKindThatHealsCanFlap(t *testing.T) {
	for _, kind := range Kinds() {
		plan, err := NewPlan(Spec{Kind: kind.Name}, kept)
		if err != nil {
			t.Fatal(err)
		}
		_, err = Complete(Spec{Kind: kind.Name, Flaps: []Flap{{second, second}}})
		if heals := len(plan.Heal) > 0 && kind.Name != "autoscale"; heals != (err == nil) {
			t.Errorf("%s: heals is %t, and a flap gives %v", kind.Name, heals, err)
		}
		if kind.Summary == "" || kind.Help == "" || !strings.Contains(kind.Example, "kubectl lab fault "+kind.Name) {
			t.Errorf("%s lacks a summary, help or an example", kind.Name)
		}
	}
}
