package labimage

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind/enginetest"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// program returns the least that reads as an ELF file with one segment.
func program(machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	return must(binary.Append(must(binary.Append(nil, binary.LittleEndian, header)), binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
}

var amd64, arm64 = program(elf.EM_X86_64, elf.PT_LOAD), program(elf.EM_AARCH64, elf.PT_LOAD)

func write(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(must(filepath.EvalSymlinks(dir)), name)
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func isolateCache(t *testing.T) {
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
}

func TestImageHoldsLabdAndTmp(t *testing.T) {
	ref := reference(arm64)
	if ref == reference(amd64) {
		t.Error("two programs have one tag")
	}
	archive := must(assemble(ref, "arm64", arm64))
	image := must(tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, new(must(name.NewTag(ref)))))
	if config := must(image.ConfigFile()); config.Architecture != "arm64" || config.OS != "linux" || !slices.Equal(config.Config.Entrypoint, []string{wire.Binary}) {
		t.Errorf("the configuration is %+v", config)
	}
	type entry struct {
		mode int64
		data string
	}
	got, root := map[string]entry{}, mutate.Extract(image)
	defer root.Close()
	for files := tar.NewReader(root); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		got["/"+strings.Trim(must(header, err).Name, "/")] = entry{header.Mode, string(must(io.ReadAll(files)))}
	}
	if want := (map[string]entry{"/tmp": {mode: 0o1777}, wire.Binary: {0o755, string(arm64)}}); !maps.Equal(got, want) {
		t.Errorf("the image holds %v, want %v", got, want)
	}
}

func TestUnfitLabdIsNamed(t *testing.T) {
	for want, data := range map[string][]byte{
		"built for arm64, but the nodes are amd64": arm64,
		"CGO_ENABLED=0":       program(elf.EM_X86_64, elf.PT_INTERP),
		"not a Linux program": []byte("MZ"),
	} {
		t.Setenv(labdVariable, write(t, t.TempDir(), "labd", data))
		if _, err := findLabd(t.Context(), "amd64", nil); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), labdVariable) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLabdIsFoundThroughALink(t *testing.T) {
	isolateCache(t)
	t.Setenv("PATH", t.TempDir())
	store, link := t.TempDir(), filepath.Join(t.TempDir(), "kubectl-lab")
	want := write(t, store, "labd", amd64)
	if err := os.Symlink(write(t, store, "kubectl-lab", nil), link); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	if got, err := labdFor(t.Context(), link, "amd64", nil); got != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
	_, err := labdFor(t.Context(), link, "arm64", nil)
	for _, want := range []string{"built for amd64", "go is not on PATH", "linux_arm64"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLabdIsBuiltOnceForEachPlugin(t *testing.T) {
	isolateCache(t)
	enginetest.Docker(t, "") // for a PATH of our own
	tools := os.Getenv("PATH")
	write(t, tools, "built", arm64)
	write(t, tools, "go", []byte(`#!/bin/sh
[ -f image/main.go ] && [ "$GOOS/$GOARCH/$CGO_ENABLED" = linux/arm64/0 ] || exit 1
while [ "$1" != -o ]; do shift; done
/bin/cp "$PATH/built" "$2"`))
	plugin, builds := write(t, t.TempDir(), "kubectl-lab", nil), 0
	find := func() string { return must(labdFor(t.Context(), plugin, "arm64", func(string) { builds++ })) }

	first := find()
	if again := find(); again != first || builds != 1 {
		t.Fatalf("%d builds gave %s and %s", builds, first, again)
	}
	old := time.Now().Add(-2 * keepBuilds)
	if err := errors.Join(os.Chtimes(first, old, old), os.WriteFile(plugin, []byte("rebuilt"), 0o755)); err != nil {
		t.Fatal(err)
	}
	if second := find(); second == first || builds != 2 {
		t.Errorf("a rebuilt plugin got %s after %d builds", second, builds)
	}
	if _, err := os.Stat(first); err == nil {
		t.Error("the old build is still there")
	}
}

func TestEnsureLoadsOnlyNodesThatLackTheImage(t *testing.T) {
	calls := enginetest.Docker(t, enginetest.Containerd+`
		ps*) printf 'has\nlacks\n' ;;
		*"has crictl inspecti `+reference(amd64)+`") echo '{"status":{"id":"sha256:01"}}' ;;
		*"images import"*) tar -tf - | grep -q manifest.json ;;`)
	t.Setenv(labdVariable, write(t, t.TempDir(), "labd", amd64))
	nodes := enginetest.Nodes("has", "lacks")
	nodes[0].Status.NodeInfo.Architecture = "amd64"
	if ref, err := Ensure(t.Context(), nodes, func(string) {}); ref != reference(amd64) {
		t.Fatalf("got %q, %v", ref, err)
	}
	imports := slices.DeleteFunc(calls(), func(call string) bool { return !strings.Contains(call, "images import") })
	if len(imports) != 1 || !strings.Contains(imports[0], " lacks ") {
		t.Errorf("the imports were %q", imports)
	}
}
