package kind

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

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
			*"images list") ;;
			"save shop:dev") [ -p /dev/stdout ] && echo layers ;;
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

// listed is what ctr prints of a node that has shop:dev from Docker's containerd image store, and labd.
const listed = `*"images list") cat <<END
REF                            TYPE  DIGEST       SIZE    PLATFORMS   LABELS
docker.io/library/shop:dev     index sha256:index 1.0 MiB linux/amd64 -
import-2026-01-01@sha256:index index sha256:index 1.0 MiB linux/amd64 -
import-2026-01-01@sha256:labd  index sha256:labd  9.0 MiB linux/amd64 -
import-2026-01-02@sha256:outer index sha256:outer 9.0 MiB linux/amd64 -
lab.invalid/labd:01            index sha256:labd  9.0 MiB linux/amd64 -
sha256:config                  index sha256:labd  9.0 MiB linux/amd64 -
END
;; ps*) echo a ;; save*|*"images import"*|*"images delete"*) ;;
`

func oneNode(t *testing.T, branches string) ([]Node, func(part string) []string) {
	t.Helper()
	calls := enginetest.Docker(t, enginetest.Containerd+listed+branches)
	nodes, err := Nodes(enginetest.Nodes("a"))
	if err != nil {
		t.Fatal(err)
	}
	return nodes, func(part string) []string {
		return slices.DeleteFunc(calls(), func(call string) bool { return !strings.Contains(call, part) })
	}
}

func TestLoadKnowsAnImageByContainerdsDigest(t *testing.T) {
	nodes, _ := oneNode(t, `*inspecti*) echo '{"status":{"id":"sha256:config"}}' ;;`)
	for id, want := range map[string]int{"sha256:index": 0, "sha256:rebuilt": 1, "sha256:labd": 1} {
		if loaded, err := Load(t.Context(), nodes, Image{Ref: "shop:dev", ID: id, Architecture: runtime.GOARCH}); loaded != want || err != nil {
			t.Errorf("%s went into %d nodes, %v; want %d", id, loaded, err, want)
		}
	}
}

func TestLoadFailsIfPodsCannotUseTheImage(t *testing.T) {
	defer func(limit time.Duration) { registerLimit = limit }(registerLimit)
	registerLimit = 0
	nodes, calls := oneNode(t, "")
	_, err := Load(t.Context(), nodes, Image{Ref: "shop:dev", ID: "sha256:index", Architecture: "s390x"})
	wantError(t, err, "built for s390x", "--platform linux/"+runtime.GOARCH, "does not offer it to pods")
	if got := calls("images delete"); len(got) != 1 || !strings.HasSuffix(got[0], "--sync docker.io/library/shop:dev") {
		t.Errorf("the older image of that name was removed with %q", got)
	}
}

func TestRemoveImagesLeavesNoNameBehind(t *testing.T) {
	nodes, calls := oneNode(t, `*"content get sha256:outer") echo '{"manifests":[{"digest":"sha256:labd"}]}' ;;`)
	err := nodes[0].RemoveImages(t.Context(), "lab.invalid/labd")
	if got := calls("images delete"); err != nil || len(got) != 1 || !strings.HasSuffix(got[0], "--sync import-2026-01-01@sha256:labd import-2026-01-02@sha256:outer lab.invalid/labd:01 sha256:config") {
		t.Errorf("got %q, %v", got, err)
	}
}
