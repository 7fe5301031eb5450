//go:build unix

package usercommand

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func script(text string, args ...string) (*Command, *[]string) {
	said := new([]string)
	return &Command{
		Args: append([]string{"/bin/sh", "-c", text, "sh"}, args...), Context: "kind-lab",
		Config: &rest.Config{Host: "https://127.0.0.1:1", BearerToken: "token"},
		Say:    func(line string) { *said = append(*said, strings.TrimPrefix(line, "sh: ")) },
	}, said
}

func TestTheCommandKnowsOnlyTheLabsCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", "/production")
	t.Setenv("HELM_KUBECONTEXT", "production")
	t.Setenv("HELM_NAMESPACE", "production")
	command, said := script(`echo "$KUBECONFIG"; echo "[$HELM_KUBECONTEXT$HELM_NAMESPACE]"; cat "$KUBECONFIG"`)
	if err := command.Run(t.Context(), "shop"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat((*said)[0]); !errors.Is(err, os.ErrNotExist) || (*said)[1] != "[]" {
		t.Errorf("the kubeconfig is left (%v), or Helm is sent elsewhere: %q", err, (*said)[:2])
	}
	config, err := clientcmd.Load([]byte(strings.Join((*said)[2:], "\n")))
	if err != nil {
		t.Fatal(err)
	}
	current := config.Contexts[config.CurrentContext]
	if len(config.Contexts) != 1 || current.Namespace != "shop" || config.Clusters[current.Cluster].Server != command.Config.Host ||
		config.AuthInfos[current.AuthInfo].Token != "token" {
		t.Errorf("got %+v", config)
	}
}

func TestArgumentsStayWordsAndRunsAreNumbered(t *testing.T) {
	command, said := script(`printf '%s %s' "$KUBECTL_LAB_RUN" "$1" >&2`, "a  $HOME; *")
	if err := errors.Join(command.Run(t.Context(), "shop"), command.Run(t.Context(), "shop")); err != nil {
		t.Fatal(err)
	}
	if want := []string{"1 a  $HOME; *", "2 a  $HOME; *"}; !slices.Equal(*said, want) {
		t.Errorf("got %q, want %q", *said, want)
	}
}

func TestAFailureQuotesNothingSecret(t *testing.T) {
	command, _ := script(`echo "$1"; exit 7`, "secret")
	if err := command.Run(t.Context(), "shop"); err == nil || !strings.Contains(err.Error(), "sh failed (exit status 7)") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptLetsTheCommandCleanUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	command, said := script(`trap 'echo cleaned; exit 0' INT; echo started; for _ in $(seq 600); do sleep 0.05; done`)
	say := command.Say
	command.Say = func(line string) { say(line); cancel() }
	if err := command.Run(ctx, "shop"); !errors.Is(err, context.Canceled) || !slices.Contains(*said, "cleaned") {
		t.Errorf("got %v and %q", err, *said)
	}
}
