package manifest

import (
	"fmt"
	"strings"
	"testing"
)

const chart = `---
# Source: shop/templates/switched-off.yaml
---
# Source: shop/templates/shop.yaml
{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: prod}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: keys}}
- {apiVersion: v1, kind: Namespace, metadata: {name: prod}}
---
{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}}
`

func read(text string) (Set, error) { return Read([]string{Stdin}, strings.NewReader(text)) }

func TestAChartIsReadInTheOrderOfApplying(t *testing.T) {
	for name, text := range map[string]string{"plain": chart, "from Windows": "\ufeff" + strings.ReplaceAll(chart, "\n", "\r\n")} {
		set, err := read(text)
		if got, want := fmt.Sprint(set), "[namespace/prod secret/keys deployment/shop job/migrate]"; err != nil || got != want {
			t.Fatalf("%s: got %s, %v, want %s", name, got, err, want)
		}
		if got := set.TemplateOf("deploy/shop"); got != "shop/templates/shop.yaml" {
			t.Errorf("%s: got the template %q", name, got)
		}
		if ref, err := set.OnlyRef(); err != nil || ref != "deploy/shop" || set.NamespaceOf("deployments/shop") != "prod" {
			t.Errorf("%s: got %s in %q, %v", name, ref, set.NamespaceOf("deployments/shop"), err)
		}
	}
	set, _ := read(chart + "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}}")
	if _, err := set.OnlyRef(); err == nil || !strings.Contains(err.Error(), "deploy/shop, sts/db") {
		t.Errorf("with two workloads, got %v", err)
	}
}

func TestMistakesHaveTheirLinesAndQuoteNoSecret(t *testing.T) {
	for text, want := range map[string][]string{
		"password: planted\n---\n\n{kind: Secret, apiVersion: v1}": {"standard input:1: this is not a Kubernetes object", "standard input:4: "},
		"a: planted\n b: [": {"standard input:2"},
		"# nothing\n":       {"holds no Kubernetes object"},
		"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}": {"with -k"},
	} {
		_, err := read(text)
		for _, part := range want {
			if got := fmt.Sprint(err); !strings.Contains(got, part) || strings.Contains(got, "planted") {
				t.Errorf("%q: got %q, want %q", text, got, part)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(chart)
	f.Fuzz(func(t *testing.T, text string) {
		set, _ := read(text)
		for _, o := range set {
			if o.GetName() == "" || o.GetKind() == "" || o.GetAPIVersion() == "" {
				t.Errorf("read %v", o.Object)
			}
		}
	})
}
