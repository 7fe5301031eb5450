package lint

import (
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

type file struct{ name, text string }

func checkFiles(t testing.TB, files ...file) Report {
	t.Helper()
	var m Manifests
	for _, f := range files {
		m.Add(f.name, []byte(f.text))
	}
	report, err := m.Check(options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// apart returns the Deployment and the Service of the sound manifests, edited and with no namespace.
func apart(t testing.TB, edits ...string) (deployment, service string) {
	t.Helper()
	documents := strings.SplitN(edited(t, append(edits, "namespace: store", "#")...), "---\n", 3)
	return "---\n" + documents[1], "---\n" + documents[2]
}

// flaws are edits of the sound manifests that may be combined.
var flaws = [][]string{
	{sleep, ""},
	{"replicas: 3", "replicas: 1"},
	{"readinessProbe", "#"},
	{"strategy: {}", "strategy: {type: Recreate}"},
	{"strategy: {}", "strategy: {rollingUpdate: {maxUnavailable: 100%, maxSurge: 0}}"},
	{"replicas: 3", "#"},
	{end, pdb + "minAvailable: 0}}\n"},
	{end, hpa + "}}\n"},
	{end, end + local},
	{end, end + "  publishNotReadyAddresses: true\n"},
}

func flawed(t testing.TB, random *rand.Rand, edits ...string) string {
	t.Helper()
	text := edited(t, append(edits, "namespace: store", "#")...)
	for _, flaw := range flaws {
		if random.IntN(3) == 0 {
			text = strings.Replace(text, flaw[0], flaw[1], 1)
		}
	}
	return text
}

func TestAppsInSeparateFoldersGetWhatEachGetsAlone(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var all []file
		var want []Finding
		for _, folder := range []string{"apps/a", "apps/ab", "apps/b/deep", "other"} {
			var own []file
			for i, document := range strings.Split(flawed(t, random), "---\n")[1:] {
				own = append(own, file{fmt.Sprintf("%s/%d.yaml", folder, i), document})
			}
			all, want = append(all, own...), append(want, checkFiles(t, own...).Findings...)
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		if got := checkFiles(t, all...).Findings; !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
		}
	}
}

func TestOneAppMayKeepAFolderForEachKind(t *testing.T) {
	deployment, service := apart(t, end, end+"  publishNotReadyAddresses: true\n")
	report := checkFiles(t, file{"shop/deployments/shop.yaml", deployment}, file{"shop/services/shop.yaml", service}, file{"cart/shop.yaml", deployment})
	if len(report.Findings) != 1 || report.Findings[0].Rule != "routes-to-unready" {
		t.Errorf("got %s", brief(report))
	}
}

func TestOverlaysAreNotPairedWithEachOther(t *testing.T) {
	deployment, service := apart(t, "targetPort: http", "targetPort: 8080")
	var m Manifests
	m.AddRendered("deployment/kustomization.yaml", []byte(deployment+service))
	m.AddRendered("job/kustomization.yaml", []byte(service+strings.TrimPrefix(job, end)))
	if report, err := m.Check(options); err != nil || report.Workloads != 1 || len(report.Findings) > 0 {
		t.Errorf("got %s, %v", brief(report), err)
	}
}

func TestWhatKeepsDataIsNeverSimplyToldToMultiply(t *testing.T) {
	const grace = "terminationGracePeriodSeconds: 30"
	mounted := []string{grace, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"}
	claimed := func(mode string) []string {
		return append(slices.Clone(mounted), end, end+"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: ["+mode+"]}}\n")
	}
	multiply := regexp.MustCompile(`(?i)replicas to|surge`)
	for name, c := range map[string]struct {
		edits    []string
		stateful bool
	}{
		"a database":           {[]string{"shop:1", "docker.io/bitnami/postgresql:17"}, true},
		"a database's port":    {[]string{"containerPort: 8080", "containerPort: 3306"}, true},
		"claims":               {[]string{"Deployment", "StatefulSet", "strategy: {}", "volumeClaimTemplates: [{metadata: {name: data}}]"}, true},
		"ReadWriteOnce":        {claimed("ReadWriteOnce"), true},
		"a claim not given":    {mounted, true},
		"ReadWriteMany":        {claimed("ReadWriteMany"), false},
		"a database's console": {[]string{"shop:1", "mongo-express"}, false},
	} {
		told, warned := false, false
		for seed := range uint64(40) {
			for _, f := range checkFiles(t, file{"f.yaml", flawed(t, rand.New(rand.NewPCG(seed, 0)), c.edits...)}).Findings {
				told, warned = told || multiply.MatchString(f.Fix), warned || f.Rule == "single-replica"
			}
		}
		if told == c.stateful || !warned {
			t.Errorf("%s: told to multiply: %t; told of its single replica: %t", name, told, warned)
		}
	}
}

func TestARolloutMayTakeItsPodsFromADeployment(t *testing.T) {
	deployment, service := apart(t, "replicas: 3", "replicas: 0", sleep, "")
	const rollout = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: shop}, spec: {replicas: 2, workloadRef: {kind: Deployment, name: shop}}}"
	report := checkFiles(t, file{"pods.yaml", deployment + service}, file{"rollout.yaml", rollout})
	if len(report.Findings) != 1 || report.Workloads != 1 {
		t.Fatalf("got %s", brief(report))
	}
	if f := report.Findings[0]; f.File != "pods.yaml" || f.Workload != "rollout/shop" || f.Command != "" {
		t.Errorf("got %+v", f)
	}
	if _, err := check(rollout); err == nil || !strings.Contains(err.Error(), "add that to the input") {
		t.Errorf("with no Deployment, got %v", err)
	}
}

// many returns alike apps, each with a Service and a budget. They share one label, as those of a chart do.
func many(t testing.TB, count int, name func(i int) string) (files []file) {
	t.Helper()
	text := edited(t, sleep, "", "replicas: 3", "replicas: 1", end, pdb+"maxUnavailable: 1}}\n")
	for i := range count {
		app := strings.ReplaceAll(text, "{app: shop}", "{app: shop, part-of: all}")
		files = append(files, file{name(i), strings.ReplaceAll(app, "shop", fmt.Sprint("shop", i))})
	}
	return files
}

func TestARepeatedFindingIsToldOnceWithEachPlace(t *testing.T) {
	var out strings.Builder
	if err := checkFiles(t, many(t, 11, func(i int) string { return fmt.Sprint(i, ".yaml") })...).WriteText(&out); err != nil {
		t.Fatal(err)
	}
	text := out.String()
	if strings.Count(text, "Fix:") != 2 || strings.Count(text, ".yaml:29: deploy/shop") != 11 || !strings.HasSuffix(text, "22 findings in 11 workloads.\n") {
		t.Errorf("got\n%s", text)
	}
}

// BenchmarkTenfold gives the time for 3,000 workloads over that for 300. Linear work gives 10.
func BenchmarkTenfold(b *testing.B) {
	for name, path := range map[string]string{"OneFolder": "%d.yaml", "AFolderEach": "apps/%d/all.yaml"} {
		b.Run(name, func(b *testing.B) {
			files := many(b, 3000, func(i int) string { return fmt.Sprintf(path, i) })
			timed := func(files []file) time.Duration {
				began := time.Now()
				if err := checkFiles(b, files...).WriteText(io.Discard); err != nil {
					b.Fatal(err)
				}
				return time.Since(began)
			}
			var small, large time.Duration
			for b.Loop() {
				for part := range slices.Chunk(files, 300) {
					small += timed(part) / 10
				}
				large += timed(files)
			}
			b.ReportMetric(large.Seconds()/small.Seconds(), "times")
		})
	}
}
