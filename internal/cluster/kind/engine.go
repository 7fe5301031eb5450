// Package kind makes and removes kind clusters, and puts images into their nodes.
// It is the only part of the lab that talks to the container engine.
package kind

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	kind "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// Engine is the container engine that runs the nodes, named as its command is.
type Engine string

// The supported engines.
const (
	Docker Engine = "docker"
	Podman Engine = "podman"
)

// greetings is how each engine's -v begins. The case matters: Podman, linked as docker, says "docker version".
var greetings = map[Engine]string{Docker: "Docker version", Podman: "podman version"}

// parseEngine accepts only known names, since an Engine is run as a command.
func parseEngine(name string) (Engine, error) {
	if e := Engine(name); e == Docker || e == Podman {
		return e, nil
	}
	return "", fmt.Errorf("the container engine %q is not supported: use Docker or Podman", name)
}

// DetectEngine picks the engine as kind does: KIND_EXPERIMENTAL_PROVIDER, else Docker, else Podman.
func DetectEngine(ctx context.Context) (Engine, error) {
	if name := os.Getenv("KIND_EXPERIMENTAL_PROVIDER"); name != "" {
		return parseEngine(name)
	}
	for _, e := range []Engine{Docker, Podman} {
		if out, err := e.output(ctx, "-v"); err == nil && strings.HasPrefix(string(out), greetings[e]) {
			return e, nil
		}
	}
	return "", errors.New("neither docker nor podman is on PATH: install one, since kind runs its nodes as containers")
}

// EngineInfo is what an engine says of itself.
type EngineInfo struct {
	Version  string
	Rootless bool
	// CgroupV2 tells whether the machine that runs the containers has the unified hierarchy.
	CgroupV2 bool
}

// Info fails when the engine does not answer.
func (e Engine) Info(ctx context.Context) (EngineInfo, error) {
	out, err := e.output(ctx, "info", "--format", "{{json .}}")
	var info EngineInfo
	if err == nil {
		info, err = parseInfo(out)
	}
	if err != nil {
		return info, fmt.Errorf("%s does not answer; start it, and check that you may use it: %w", e, err)
	}
	return info, nil
}

// parseInfo reads Docker's or Podman's "info".
func parseInfo(out []byte) (EngineInfo, error) {
	var raw struct {
		ServerVersion, CgroupVersion  string
		SecurityOptions, ServerErrors []string
		// The rest is Podman's.
		Host struct {
			CgroupVersion string
			Security      struct{ Rootless bool }
		}
		Version struct{ Version string }
	}
	if err := json.Unmarshal(out, &raw); err != nil {
		return EngineInfo{}, err
	}
	if len(raw.ServerErrors) > 0 { // older Docker clients exit 0 with no daemon
		return EngineInfo{}, errors.New(raw.ServerErrors[0])
	}
	return EngineInfo{
		Version:  raw.ServerVersion + raw.Version.Version,
		Rootless: raw.Host.Security.Rootless || strings.Contains(strings.Join(raw.SecurityOptions, " "), "name=rootless"),
		CgroupV2: raw.CgroupVersion == "2" || raw.Host.CgroupVersion == "v2",
	}, nil
}

func (e Engine) provider(options ...kind.ProviderOption) *kind.Provider {
	if e == Podman {
		return kind.NewProvider(append(options, kind.ProviderWithPodman())...)
	}
	return kind.NewProvider(append(options, kind.ProviderWithDocker())...)
}

// output runs the engine's command and returns what it printed.
func (e Engine) output(ctx context.Context, args ...string) ([]byte, error) {
	var out bytes.Buffer
	err := e.run(ctx, &out, args...)
	return out.Bytes(), err
}

// run always hands the command a pipe, never a file: Docker as a snap may write only to its own folders.
func (e Engine) run(ctx context.Context, stdout io.Writer, args ...string) error {
	defer wait.Begin(ctx, wait.NoLimit, fmt.Sprintf(`"%s %s" has not ended`, e, args[0])).End()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, string(e), args...)
	cmd.Stdout, cmd.Stderr = struct{ io.Writer }{stdout}, &stderr
	err := cmd.Run()
	if err != nil && stderr.Len() > 0 {
		return errors.New(lastLines(stderr.String(), 1))
	}
	return err
}

// withOutput adds the end of a failed command's output, which kind leaves out of its errors.
func withOutput(err error, lines int) error {
	if run := kindexec.RunErrorForError(err); run != nil && len(run.Output) > 0 {
		return fmt.Errorf("%w: %s", err, lastLines(string(run.Output), lines))
	}
	return err
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
