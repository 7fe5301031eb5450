package labimage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// keepBuilds is how long the labd of some other build of the plugin stays in the cache.
const keepBuilds = 7 * 24 * time.Hour

// buildOnce builds labd into the user's cache, once for each build of the plugin.
func buildOnce(ctx context.Context, plugin, arch string, progress func(string)) (string, error) {
	path, err := cachePath(plugin, arch)
	if err != nil {
		return "", err
	}
	if checkLabd(path, arch) == nil {
		return path, nil
	}
	goTool, err := exec.LookPath("go")
	if err != nil {
		return "", errors.New("go is not on PATH")
	}
	source, err := sourceDir(ctx, goTool)
	if err != nil {
		return "", err
	}
	cache := filepath.Dir(path)
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	prune(cache, time.Now().Add(-keepBuilds))
	// Another lab may be building too, so the file appears whole or not at all.
	scratch, err := os.MkdirTemp(cache, "build-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)

	progress("Building labd from " + source + " (once)")
	defer wait.Begin(ctx, wait.NoLimit, "labd is being built, which can take a few minutes").End()
	built := filepath.Join(scratch, "labd")
	cmd := exec.CommandContext(ctx, goTool, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, "./image")
	cmd.Dir = source
	cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build in %s: %w: %s", source, err, bytes.TrimSpace(out))
	}
	return path, os.Rename(built, path)
}

func cachePath(plugin, arch string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(plugin)
	if err != nil {
		return "", err
	}
	build := sha256.Sum256(fmt.Append(nil, plugin, info.Size(), info.ModTime().UnixNano()))
	return filepath.Join(cache, "kubectl-lab", "labd", fmt.Sprintf("%s-%x", arch, build[:8])), nil
}

// prune removes what was built before the given time. What it cannot remove only wastes space.
func prune(cache string, before time.Time) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}

// sourceDir finds the tree that the plugin was built from: a checkout, or a folder of the module cache.
func sourceDir(ctx context.Context, goTool string) (string, error) {
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(file, "..", "..", "..", "..")
	if !filepath.IsAbs(dir) { // -trimpath leaves MODULE@VERSION
		cache, err := exec.CommandContext(ctx, goTool, "env", "GOMODCACHE").Output()
		if err != nil {
			return "", fmt.Errorf("go env: %w", err)
		}
		dir = filepath.Join(string(bytes.TrimSpace(cache)), dir)
	}
	if _, err := os.Stat(filepath.Join(dir, "image", "main.go")); err != nil {
		return "", fmt.Errorf("the plugin's source is not in %s", dir)
	}
	return dir, nil
}
