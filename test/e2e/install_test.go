//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/version"
)

const checkout = "../.."

// terminal is a user's terminal: a folder, and variables laid over the test's own.
type terminal struct {
	*testing.T
	dir string
	env []string
}

// newTerminal opens one outside the checkout, whose PATH has only the folder and the named tools.
func newTerminal(t *testing.T, folder string, tools ...string) terminal {
	t.Helper()
	links := t.TempDir()
	for _, tool := range append(tools, "kubectl", "docker", "podman") {
		if path, err := exec.LookPath(tool); err == nil {
			if err := os.Symlink(path, filepath.Join(links, tool)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return terminal{t, t.TempDir(), []string{"PATH=" + folder + ":" + links, "KUBECTL_LAB_LABD="}}
}

// run requires success. It finds the program on the test's own PATH.
func (t terminal) run(program string, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = t.dir, append(os.Environ(), t.env...), &stdout, &stderr
	if err := command.Run(); err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, &stdout, &stderr)
	}
	return outcome{Stdout: stdout.String(), Stderr: stderr.String()}
}

// mainJob stalls a pod through the real kubectl, and tells whether the plugin had to build labd.
func (t terminal) mainJob() (builtLabd bool) {
	t.Helper()
	ended := t.run("kubectl", "lab", "fault", "app-stall", "--runs", "1", "-o", "json")
	if result := ended.cell(t.T); result.Verdict.Counted != 1 || result.Failures == 0 {
		t.Errorf("the stall was not measured: %+v", result)
	}
	return strings.Contains(ended.Stderr, "Building labd")
}

func TestInstallWithKrew(t *testing.T) {
	slow(t)
	const release = "v0.0.1-test"
	dist := func() (folder string, archive []byte) {
		folder = t.TempDir()
		// With -trimpath every dependency would be compiled again.
		terminal{t, checkout, nil}.run("go", "run", "./hack/dist", "-version", release, "-trimpath=false", "-out", folder, "-manifest", filepath.Join(folder, "lab.yaml"))
		return folder, []byte(terminal{t, folder, nil}.run("cat", archiveName(release)).Stdout)
	}
	folder, archive := dist()
	if _, again := dist(); !bytes.Equal(archive, again) {
		t.Error("two builds gave different archives")
	}
	if sums, err := os.ReadFile(filepath.Join(folder, "checksums.txt")); string(sums) != fmt.Sprintf("%x  %s\n", sha256.Sum256(archive), archiveName(release)) {
		t.Errorf("the checksums are %q, %v", sums, err)
	}

	root := t.TempDir()
	user := newTerminal(t, filepath.Join(root, "bin"))
	user.env = append(user.env, "KREW_ROOT="+root, "KREW_NO_UPGRADE_CHECK=1")
	user.run("krew", "install", "--manifest", filepath.Join(folder, "lab.yaml"), "--archive", filepath.Join(folder, archiveName(release)))
	installed := strings.Fields(user.run("ls", filepath.Join(root, "store", "lab", release)).Stdout)
	if slices.Sort(installed); !slices.Equal(installed, []string{"LICENSE", "kubectl-lab", "kubectl_complete-lab", "labd", "labjudge"}) {
		t.Errorf("Krew installed %q", installed)
	}
	wantRows(t, user.run("kubectl", "lab", "version").Stdout, "kubectl lab "+release+" ")
	if user.mainJob() {
		t.Error("it built labd")
	}
	wantRows(t, user.run("kubectl", "lab", "judge", "lab-records").Stdout, ".*app-stall")
}

func archiveName(release string) string {
	return fmt.Sprintf("kubectl-lab_%s_%s_%s.tar.gz", release, runtime.GOOS, runtime.GOARCH)
}

func TestInstallWithMake(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "my tools")
	// The programs are built, and other tests may be running them.
	terminal{t, checkout, []string{"MAKEFLAGS="}}.run("make", "--old-file=build", "install", "BINDIR="+folder)
	user := newTerminal(t, folder)
	if user.mainJob() {
		t.Error("it built labd")
	}
	for line, want := range map[string]string{
		"fault app-": "app-stall",
		"fault pod-deletion -n kube-system deploy/": "deploy/coredns$",
		"fault pod-deletion --namespace kube-s":     "kube-system$",
	} {
		wantRows(t, user.run("kubectl", append([]string{"__complete", "lab"}, strings.Fields(line)...)...).Stdout, want)
	}
}

func TestInstallWithGo(t *testing.T) {
	slow(t)
	// The module cache is shared, to reuse what is compiled, so the version must be new to it.
	release := fmt.Sprint("v0.0.1-test.", time.Now().Unix())
	repository := publishCheckout(t, release)
	settings := strings.Fields(terminal{t, checkout, nil}.run("go", "env", "GOMODCACHE", "GOCACHE").Stdout)
	modules := settings[0]
	t.Cleanup(func() { forgetModule(t, modules, release) })

	folder := t.TempDir()
	offline := []string{
		"GOPROXY=file://" + modules + "/cache/download", "GOSUMDB=off", "GONOPROXY=github.com/kubectl-lab", "GOBIN=" + folder,
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + version.Module,
		"XDG_CACHE_HOME=" + t.TempDir(), "GOCACHE=" + settings[1], "CGO_ENABLED=0",
	}
	terminal{t, t.TempDir(), offline}.run("go", "install", version.Module+"/cmd/...@"+release)

	user := newTerminal(t, folder, "go")
	user.env = append(user.env, offline...)
	wantRows(t, user.run("kubectl", "lab", "version").Stdout, "kubectl lab "+release+" ")
	if !user.mainJob() {
		t.Error("it did not build labd")
	}
	if again := user.run("kubectl", "lab", "doctor"); strings.Contains(again.Stderr, "Building labd") {
		t.Error("it built labd twice")
	}
}

// publishCheckout commits the work tree as it is to a new repository, under a tag.
func publishCheckout(t *testing.T, tag string) string {
	t.Helper()
	repository := t.TempDir()
	git := terminal{t, checkout, []string{"GIT_DIR=" + repository, "GIT_CONFIG_GLOBAL=" + os.DevNull}}
	git.run("git", "init", "--quiet", "--bare")
	git.env = append(git.env, "GIT_WORK_TREE=.")
	git.run("git", "add", "--all")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--quiet", "--message", "Publish")
	git.run("git", "tag", tag)
	return repository
}

// forgetModule takes one version of this module out of the module cache, with the clone that it came from.
func forgetModule(t *testing.T, modules, release string) {
	paths, _ := filepath.Glob(filepath.Join(modules, "cache", "download", version.Module, "@v", release+".*"))
	clone := filepath.Join(modules, "cache", "vcs", fmt.Sprintf("%x", sha256.Sum256([]byte("git3:https://"+version.Module))))
	for _, path := range append(paths, filepath.Join(modules, version.Module+"@"+release), clone, clone+".info", clone+".lock") {
		_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }) // Go makes it read-only
		if err := os.RemoveAll(path); err != nil {
			t.Error(err)
		}
	}
}
