//go:build e2e

package e2e

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// checked is the output of "check -o json".
type checked struct {
	outcome
	folder    string
	Verdict   string
	Workloads []struct {
		Workload string
		Tested   bool
	}
	Changes []struct {
		Workload, Summary string
		Patch             json.RawMessage
		Objects           []json.RawMessage
		Proven            bool
	}
}

func (o orders) checkArgs(folder, flags string) []string {
	return append(strings.Fields("check "+flags), "-n", o.name, "--records", folder, "-o", "json", "--rate", "10", "--method", "POST", "--path", "/api/orders",
		"-H", "Authorization: Bearer example-token", "-H", "Content-Type: application/json", "--body", `{"sku":"a"}`)
}

// check also requires that the cluster ends as it began, and that the judge says the same from the folder alone.
func (o orders) check(t *testing.T, flags string) (c checked) {
	t.Helper()
	before := o.specs(t)
	c.folder = filepath.Join(t.TempDir(), "check")
	c.outcome = lab(t, o.checkArgs(c.folder, flags)...)
	if t.Log(c.Stderr); json.Unmarshal([]byte(c.Stdout), &c) != nil {
		t.Fatalf("there is no verdict in %q", c.Stdout)
	}
	if after := o.specs(t); after != before {
		t.Errorf("the check changed\n%s\nto\n%s", before, after)
	}
	var again checked
	offline := labjudge(t, "-o", "json", c.folder).wantStatus(t, c.Status)
	if json.Unmarshal([]byte(offline.Stdout), &again) != nil || !reflect.DeepEqual(again.Workloads, c.Workloads) || !reflect.DeepEqual(again.Changes, c.Changes) {
		t.Errorf("the check said\n%s\nand the judge says\n%s", c.Stdout, offline.Stdout)
	}
	t.Log(labjudge(t, "-o", "table", c.folder).Stdout)
	return c
}

func (o orders) specs(t *testing.T) string {
	t.Helper()
	return kubectl(t, "", "get", "-n", o.name, "deploy,sts,svc,pdb", "-o", `jsonpath={range .items[*]}{.metadata.name} {.spec}{"\n"}{end}`) +
		kubectl(t, "", "get", "nodes", "-o", "jsonpath={.items[*].spec.unschedulable}")
}

// applyFix installs the release's Deployments afresh, from its own manifests with the check's component.
func (o orders) applyFix(t *testing.T, c checked) {
	t.Helper()
	base := shell(t, c.folder, "helm get manifest -n "+o.name+" "+o.name).wantStatus(t, 0).Stdout
	writeFiles(t, c.folder, map[string]string{"base.yaml": base, "kustomization.yaml": "{resources: [base.yaml], components: [fix]}"})
	kubectl(t, "", "delete", "-n", o.name, "deploy", "--all", "--cascade=foreground")
	kubectl(t, "", "apply", "-n", o.name, "-k", c.folder)
	for _, ref := range []string{"sts/redis", "deploy/api", "deploy/front"} {
		kubectl(t, "", "rollout", "status", "-n", o.name, ref, "--timeout=2m")
	}
}

func (c checked) proven() (workloads []string) {
	for _, change := range c.Changes {
		if change.Proven && !slices.Contains(workloads, change.Workload) {
			workloads = append(workloads, change.Workload)
		}
	}
	return slices.Sorted(slices.Values(workloads))
}

func TestCheckProvesAPatchThatThenPasses(t *testing.T) {
	o := installOrders(t, "check", soundAPI+",front.keepalive=false")
	const narrow = "--only deploy/front:restart --runs 1"
	c := o.check(t, narrow+" --fix")
	if c.wantStatus(t, 1); !slices.Equal(c.proven(), []string{"deploy/front"}) || len(c.Workloads) != 3 || !c.Workloads[0].Tested || c.Workloads[2].Tested {
		t.Fatalf("got %s", c.Stdout)
	}
	o.applyFix(t, c)
	o.check(t, narrow).wantStatus(t, 0)
}

func TestCheckMendsTheWholeSystem(t *testing.T) {
	slow(t)
	// No patch can stop nginx from keeping its connections.
	o := installOrders(t, "check-all", "front.keepalive=false")
	const accept = "--accept-loss sts/redis"
	c := o.check(t, accept+" --fix")
	if c.wantStatus(t, 1); !slices.Equal(c.proven(), []string{"deploy/api", "deploy/front"}) {
		t.Fatalf("got %s", c.Stdout)
	}
	o.applyFix(t, c)
	o.check(t, accept).wantStatus(t, 0)
	o.check(t, "--only sts/redis").wantStatus(t, 1)
}

func TestAKilledCheckLeavesNoChange(t *testing.T) {
	slow(t)
	o := installOrders(t, "check-killed", soundAPI+",front.keepalive=false")
	before := o.specs(t)
	p := start(t, "kubectl-lab", o.checkArgs("records", "--only deploy/front:rollout --fix")...)
	eventually(t, 3*time.Minute, func() string {
		if strings.Count(o.specs(t), "preStop") == strings.Count(before, "preStop") {
			return "no hook is being tried"
		}
		return ""
	})
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	eventually(t, 2*time.Minute, func() string {
		if after := o.specs(t); after != before {
			return "the specs are\n" + after
		}
		return ""
	})
}
