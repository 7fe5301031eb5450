package kind

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind/enginetest"
)

func TestNodesRefusesWhatIsNotThisEnginesKind(t *testing.T) {
	enginetest.Docker(t, `ps*) echo a ;;`)
	for id, want := range map[string]string{
		"aws:///zone/i-1":      "not a kind node",
		"kind://docker/a":      "not a kind node",
		"kind://docker//a":     "not a kind node",
		"kind://nerdctl/lab/a": `"nerdctl" is not supported`,
		"kind://docker/lab/b":  "docker has no container b",
	} {
		nodes := enginetest.Nodes("a")
		nodes[0].Spec.ProviderID = id
		_, err := Nodes(nodes)
		wantError(t, err, want)
	}
}

func TestImageNames(t *testing.T) {
	for _, test := range []struct{ name, tags, want string }{
		{"shop:dev", `"shop:old","shop:dev"`, "shop:dev"},
		{"shop", `"shop:old","shop:latest"`, "shop:latest"},
		{"docker.io/library/shop:dev", `"shop:dev"`, "shop:dev"},
		{"localhost:5000/shop", `"localhost:5000/shop:latest"`, "localhost:5000/shop:latest"},
		{"shop:dev", `"localhost/shop:dev"`, "localhost/shop:dev"},
		{"shop:dev", `"example.com/shop:dev","shop:dev"`, "shop:dev"},
		{"0123abcd", `"shop:dev"`, ""},
	} {
		got, err := parseImage(test.name, []byte(`[{"Id":"0123abcd","RepoTags":[`+test.tags+`]}]`))
		if got.Ref != test.want || (err != nil) != (test.want == "") || err == nil && got.ID != "sha256:0123abcd" {
			t.Errorf("%s among %s: got %+v, %v; want %q", test.name, test.tags, got, err, test.want)
		}
	}
	_, err := Docker.FindImage(t.Context(), "shop@sha256:0123")
	wantError(t, err, "give the image a tag")
	if a, b := ImageIdentity("docker.io/kindest/node:v1@sha256:01"), ImageIdentity("kindest/node@sha256:01"); a != b {
		t.Errorf("%s and %s differ", a, b)
	}
}

func TestLoadImportsOnlyWhatIsNeeded(t *testing.T) {
	for arch, allPlatforms := range map[string]bool{runtime.GOARCH: false, "foreign": true} {
		calls := enginetest.Docker(t, enginetest.Containerd+`
			ps*) printf 'fresh\nstale\n' ;;
			*"fresh crictl inspecti"*) echo '{"status":{"id":"sha256:new"}}' ;;
			*"stale crictl inspecti"*) echo '{"status":{"id":"sha256:old"}}' ;;
			save*) echo layers >"$3" ;;
			*"images import"*) [ "$(cat)" = layers ] ;;`)
		nodes, err := Nodes(enginetest.Nodes("fresh", "stale"))
		if err != nil {
			t.Fatal(err)
		}
		if loaded, err := Load(t.Context(), nodes, Image{Ref: "shop:dev", ID: "sha256:new", Architecture: arch}); loaded != 1 || err != nil {
			t.Fatalf("loaded into %d nodes, %v", loaded, err)
		}
		imports := slices.DeleteFunc(calls(), func(call string) bool { return !strings.Contains(call, "images import") })
		if len(imports) != 1 || !strings.Contains(imports[0], " stale ") || strings.Contains(imports[0], "--all-platforms") != allPlatforms {
			t.Errorf("an image for %s was imported with %q", arch, imports)
		}
	}
}
