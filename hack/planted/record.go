package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// namespace is new each time, so that nobody waits for the last one to go.
var namespace = fmt.Sprint("planted-", time.Now().Unix())

func (c planted) recordIn(folder string) string { return filepath.Join(folder, c.Name+".jsonl") }

// record runs each case that has no record yet, and starts none once the time is up.
func record(ctx context.Context, cases []planted, folder string, within time.Duration) (err error) {
	began := time.Now()
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	if err := run(ctx, nil, "kubectl-lab", "load", "lab-planted:sigterm", "lab-planted:sigquit", "lab-planted:sigusr1"); err != nil {
		return err
	}
	if err := kubectl(ctx, nil, "create", "namespace", namespace); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, kubectl(context.WithoutCancel(ctx), nil, "delete", "namespace", namespace, "--wait=false"))
	}()
	if err := installShared(ctx); err != nil {
		return err
	}
	// The servers take turns, so that a short session covers them all.
	slices.SortStableFunc(cases, func(a, b planted) int { return cmp.Compare(a.rank, b.rank) })
	for _, c := range cases {
		if _, err := os.Stat(c.recordIn(folder)); err == nil || time.Since(began) > within {
			continue
		}
		if err := c.record(ctx, folder); err != nil {
			return err
		}
	}
	return nil
}

func installShared(ctx context.Context) error {
	apps := corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "apps"},
		Data: map[string]string{},
	}
	entries, err := files.ReadDir("apps")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		apps.Data[entry.Name()] = string(embedded(path.Join("apps", entry.Name())))
	}
	manifest, err := json.Marshal(apps)
	if err != nil {
		return err
	}
	if err := kubectl(ctx, fmt.Appendf(embedded("shared.yaml"), "---\n%s", manifest), "apply", "-f", "-"); err != nil {
		return err
	}
	return kubectl(ctx, nil, "rollout", "status", "deploy/shared", "--timeout", "2m")
}

// record runs one rollout, and keeps what the lab printed beside the record.
func (c planted) record(ctx context.Context, folder string) error {
	began := time.Now()
	manifests, err := c.manifests()
	if err != nil {
		return err
	}
	// Unlike "fault rolling-update", a command is not undone by a second rollout.
	args := append([]string{"fault", "exec", "deploy/" + c.Name, "-n", namespace, "-f", "-", "--ready-timeout", "60s", "--busy-proxy",
		"--warmup", cmp.Or(c.WarmUp, "1s"), "--record", c.recordIn(folder)}, strings.Fields(traffic[c.Traffic])...)
	lab := command(ctx, manifests, "kubectl-lab", append(args, "--", "kubectl", "rollout", "restart", "deploy/"+c.Name)...)
	said, err := lab.CombinedOutput()
	if lab.ProcessState == nil {
		return err
	}
	fmt.Printf("%-24s exit status %d after %.0f s\n", c.Name, lab.ProcessState.ExitCode(), time.Since(began).Seconds())
	return errors.Join(
		os.WriteFile(filepath.Join(folder, c.Name+".txt"), said, 0o600),
		kubectl(ctx, nil, "delete", "deploy,svc,pod", "-l", "planted", "--grace-period", "1", "--wait=false"))
}

func command(ctx context.Context, stdin []byte, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // the lab has its fault to undo
	return cmd
}

func run(ctx context.Context, stdin []byte, name string, args ...string) error {
	if said, err := command(ctx, stdin, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, said)
	}
	return nil
}

func kubectl(ctx context.Context, stdin []byte, args ...string) error {
	return run(ctx, stdin, "kubectl", append([]string{"-n", namespace}, args...)...)
}
