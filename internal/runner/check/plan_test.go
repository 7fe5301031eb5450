package check

import (
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
)

func shop(t *testing.T, extra string) manifest.Set {
	t.Helper()
	text := extra
	for _, tier := range []struct{ kind, name, replicas, container string }{
		{"Deployment", "front", "2", `image: nginx, env: [{name: API, value: "http://api:80/front"}]`},
		{"Deployment", "api", "2", `image: api, args: [--db=db]`},
		{"StatefulSet", "db", "1", `image: redis`},
	} {
		text += strings.NewReplacer("KIND", tier.kind, "NAME", tier.name, "COUNT", tier.replicas, "REST", tier.container).Replace(`
---
{apiVersion: apps/v1, kind: KIND, metadata: {name: NAME}, spec: {replicas: COUNT, selector: {matchLabels: {app: NAME}},
  template: {metadata: {labels: {app: NAME}}, spec: {containers: [{name: NAME, REST}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {app: NAME}, ports: [{port: 80}]}}`)
	}
	set, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func previewWith(t *testing.T, extra, only, skip string) (*Preview, error) {
	t.Helper()
	options := Options{Manifests: shop(t, extra), Runs: 2}
	var err error
	if options.Only, err = ParseSelectors(strings.Fields(only)); err != nil {
		return nil, err
	}
	if options.Skip, err = ParseSelectors(strings.Fields(skip)); err != nil {
		return nil, err
	}
	return options.PreviewManifests("shop")
}

func TestOnlyAndSkipNarrowThePlan(t *testing.T) {
	// The database is on lab-worker.
	for _, c := range []struct{ only, skip, want string }{
		{"", "", "drain lab-worker, drain lab-worker2, rollout front, restart front, rollout api, restart api, restart db"},
		{"rollout", "", "rollout front, rollout api, rollout db"},
		{"deployment/api", "", "rollout api, restart api"},
		{"deploy/api deploy/front", "", "drain lab-worker2, rollout front, restart front, rollout api, restart api"},
		{"deploy/api rolling-update", "", "rollout api"},
		{"sts/db drain", "", "drain lab-worker"},
		{"deploy/api:restart deploy/front:rollout", "", "rollout front, restart api"},
		{"node/lab-worker2", "", "drain lab-worker2"},
		{"", "sts/db", "drain lab-worker2, rollout front, restart front, rollout api, restart api"},
		{"drain", "sts/db", "drain lab-worker2"},
		{"", "drain deploy/front:rollout restart", "rollout api, rollout db"},
	} {
		p, err := previewWith(t, "", c.only, c.skip)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range p.Steps {
			if _, name, _ := strings.Cut(s.Workload, "/"); s.Runs > 0 {
				got = append(got, string(s.Event)+" "+name+s.Node)
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("--only %q --skip %q: got %q, want %q", c.only, c.skip, got, c.want)
		}
		if warned := len(p.Warnings) > 0; warned != (strings.Contains(c.want+",", "db,") || strings.Contains(c.want+",", "lab-worker,")) {
			t.Errorf("--only %q --skip %q: the warnings of lost data are %q", c.only, c.skip, p.Warnings)
		}
	}
}

func TestAMistakeInThePlanIsRefused(t *testing.T) {
	for _, c := range []struct{ only, skip, want string }{
		{"deploy/apo", "", "do not reach deploy/apo: choose from node/lab-worker, node/lab-worker2, deploy/front, deploy/api, sts/db"},
		{"", "sts/bd", "do not reach sts/bd"},
		{"api", "", "is not rollout, restart, drain"},
		{"deploy/api:reboot", "", "is not rollout, restart, drain"},
		{"rollout", "rollout", "nothing is left to test"},
	} {
		if _, err := previewWith(t, "", c.only, c.skip); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("--only %q --skip %q: got %v, want %q", c.only, c.skip, err, c.want)
		}
	}
}

func TestTheEntryIsARouteOrTheServiceThatNothingCalls(t *testing.T) {
	const (
		ingress = "\n---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop}}"
		route   = "\n---\n{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: shop}}"
		admin   = "\n---\n{apiVersion: v1, kind: Service, metadata: {name: admin}, spec: {selector: {app: api}, ports: [{port: 9}]}}"
	)
	for extra, want := range map[string]string{
		"":      "svc/front",
		ingress: "ingress/shop",
		route:   "httproute/shop",
		strings.Replace(admin, "admin", "api-metrics", 1):                  "svc/front",
		strings.Replace(admin, "selector", "clusterIP: None, selector", 1): "svc/front",
		strings.Replace(admin, "selector", "type: NodePort, selector", 1):  "svc/admin",
		admin:           "choose with --via, from svc/admin, svc/front, svc/api, svc/db",
		ingress + route: "choose with --via, from httproute/shop, ingress/shop, svc/front, svc/api, svc/db",
	} {
		p, err := previewWith(t, extra, "", "")
		if err == nil && p.Entry != want || err != nil && (!strings.HasPrefix(want, "choose") || !strings.HasSuffix(err.Error(), want)) {
			t.Errorf("with %s: got %+v, %v, want %s", extra, p, err, want)
		}
	}
}
