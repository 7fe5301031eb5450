package plugin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind/enginetest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/catalog"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// typeLine runs a command line, whose last word is empty if it ends in a space.
func typeLine(t *testing.T, line string) (status int, stdout, stderr string) {
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	status = Run(t.Context(), streams, strings.Split(line, " "))
	return status, out.String(), errOut.String()
}

// serveShop makes the current context a kind cluster whose namespace "store" has two Deployments.
func serveShop(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/api/v1/nodes":
			_ = json.NewEncoder(w).Encode(corev1.NodeList{Items: enginetest.Nodes("a")})
		case "/apis/apps/v1/namespaces/store/deployments":
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "cart"}}, {"metadata": {"name": "shop"}}]}`)
		case "/api/v1/namespaces":
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "default"}}, {"metadata": {"name": "store"}}]}`)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "config")
	config := fmt.Sprintf("current-context: kind-lab\ncontexts: [{name: kind-lab, context: {cluster: lab}}]\nclusters: [{name: lab, cluster: {server: %q}}]\n", server.URL)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", path)
}

func TestCompletion(t *testing.T) {
	serveShop(t)
	enginetest.Docker(t, `info*) echo '{}' ;; ps*) printf 'lab\nother\n' ;;`)
	cells, err := catalog.Select("*")
	if err != nil {
		t.Fatal(err)
	}
	longest := slices.MaxFunc(cells, func(a, b cell.Cell) int { return len(a.Metadata.Name) - len(b.Metadata.Name) }).Metadata.Name
	for line, want := range map[string]string{
		"fault app-":                                  "app-stall",
		"fault app-stall ":                            "deploy/ sts/ ds/ rs/ rc/ svc/",
		"fault app-stall stat":                        "statefulset/",
		"fault app-stall -n store deploy/":            "deploy/cart deploy/shop",
		"fault app-stall -n store deployment/s":       "deployment/shop",
		"fault app-stall -n store deploy/shop deploy": "",
		"fault app-stall -n missing deploy/":          "",
		"fault app-stall -n s":                        "store",
		"fault app-stall --context ":                  "kind-lab",
		"down --name o":                               "other",
		"run " + longest:                              longest,
	} {
		_, stdout, _ := typeLine(t, cobra.ShellCompNoDescRequestCmd+" "+line)
		words := strings.Fields(stdout)
		if got := strings.Join(words[:len(words)-1], " "); got != want { // the last is cobra's directive
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}

func TestPrintedScriptIsTheShippedOne(t *testing.T) {
	shipped, err := os.ReadFile("../../../hack/kubectl_complete-lab")
	if _, printed, _ := typeLine(t, "completion kubectl"); err != nil || printed != string(shipped) {
		t.Errorf("printed %q, shipped %q, %v", printed, shipped, err)
	}
}

func TestEveryHelpSaysKubectlLabAndHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.HasPrefix(cmd.UseLine(), "kubectl lab") || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%q has the examples %q", cmd.UseLine(), cmd.Example)
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(New(genericiooptions.NewTestIOStreamsDiscard()))
}

func TestAContextNeverPicksTheClusterToDelete(t *testing.T) {
	serveShop(t)
	calls := enginetest.Docker(t, "")
	for _, line := range []string{"down --context kind-other", "up --context kind-other", "down --keep-cluster --name a --context kind-lab"} {
		if status, _, stderr := typeLine(t, line); status != 2 || !strings.Contains(stderr, "--name") || len(calls()) > 0 {
			t.Errorf("%s: exit status %d, %q, after %q", line, status, stderr, calls())
		}
	}
}
