// Package enginetest stands a shell script in for the container engine.
package enginetest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Docker makes PATH hold only a docker whose answers are the given branches of a shell's
// case over its arguments. Anything else fails. The result returns the calls so far.
func Docker(t *testing.T, branches string) (calls func() []string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for Docker needs a Unix shell")
	}
	dir := t.TempDir()
	script := "#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >>\"$0.log\"\ncase \"$*\" in\n" + branches +
		"\n-v) echo 'Docker version 28.0.0' ;;\n*) echo \"unexpected: $*\" >&2; exit 1 ;;\nesac\n"
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
	return func() []string {
		log, _ := os.ReadFile(filepath.Join(dir, "docker.log")) // absent before the first call
		return strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' })
	}
}

// Containerd is a branch that answers kind's question about a node's snapshotter.
const Containerd = `*"containerd config dump") printf 'version = 3\n[plugins."io.containerd.cri.v1.images"]\nsnapshotter = "native"\n' ;;` + "\n"

// Nodes returns nodes of the Docker cluster "lab" with this machine's architecture.
func Nodes(names ...string) []corev1.Node {
	nodes := make([]corev1.Node, len(names))
	for i, name := range names {
		nodes[i].Name, nodes[i].Spec.ProviderID = name, "kind://docker/lab/"+name
		nodes[i].Status.NodeInfo.Architecture = runtime.GOARCH
	}
	return nodes
}
