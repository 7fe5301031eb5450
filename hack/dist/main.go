// Command dist builds the release archives, their checksums and the Krew manifest.
// Run it from the root of the repository, as "make dist" does.
//
// An archive depends only on the source, the version and the Go release. It holds
// no time, path or commit, so the manifest can be committed beside the source it describes.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/kubectl-lab/kubectl-lab/internal/version"
)

// semantic is the form of version that Krew accepts.
var semantic = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

type platform struct{ OS, Arch string }

func (p platform) program(name string) string {
	if p.OS == "windows" {
		return name + ".exe"
	}
	return name
}

type options struct {
	version, platforms, out, manifest, url string
	trimpath                               bool
}

func main() {
	var o options
	flag.StringVar(&o.version, "version", "", "the release, such as v1.2.3")
	flag.StringVar(&o.platforms, "platforms", runtime.GOOS+"/"+runtime.GOARCH, "OS/ARCH, with commas between")
	flag.StringVar(&o.out, "out", "dist", "the folder for the archives")
	flag.StringVar(&o.manifest, "manifest", "krew/lab.yaml", "the Krew manifest to write")
	flag.StringVar(&o.url, "url", "https://unpublished.invalid", "where the archives will be served")
	flag.BoolVar(&o.trimpath, "trimpath", true, "false shares the build cache of other builds, but is not reproducible elsewhere")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	if !semantic.MatchString(o.version) {
		return fmt.Errorf("the version %q is not like v1.2.3", o.version)
	}
	platforms, err := parsePlatforms(o.platforms)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(o.out, 0o755), os.MkdirAll(filepath.Dir(o.manifest), 0o755)); err != nil {
		return err
	}
	var archives []published
	var checksums strings.Builder
	for _, p := range platforms {
		name, pack := fmt.Sprintf("kubectl-lab_%s_%s_%s.tar.gz", o.version, p.OS, p.Arch), packTar
		if p.OS == "windows" {
			name, pack = strings.TrimSuffix(name, ".tar.gz")+".zip", packZip
		}
		fmt.Fprintln(os.Stderr, "building", filepath.Join(o.out, name))
		files, err := o.contents(p)
		if err != nil {
			return err
		}
		archive, err := pack(files)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(o.out, name), archive, 0o644); err != nil {
			return err
		}
		sum := fmt.Sprintf("%x", sha256.Sum256(archive))
		fmt.Fprintf(&checksums, "%s  %s\n", sum, name)
		archives = append(archives, published{platform: p, URI: strings.TrimSuffix(o.url, "/") + "/" + name, SHA256: sum, Bin: p.program("kubectl-lab")})
	}
	if err := os.WriteFile(filepath.Join(o.out, "checksums.txt"), []byte(checksums.String()), 0o644); err != nil {
		return err
	}
	text, err := manifest(o.version, archives)
	if err != nil {
		return err
	}
	return os.WriteFile(o.manifest, text, 0o644)
}

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	seen := map[string]bool{}
	for item := range strings.SplitSeq(list, ",") {
		goos, arch, _ := strings.Cut(item, "/")
		if goos == "" || arch == "" || seen[item] {
			return nil, fmt.Errorf("the platform %q is repeated, or is not like linux/amd64", item)
		}
		seen[item] = true
		platforms = append(platforms, platform{goos, arch})
	}
	return platforms, nil
}

// contents builds and reads what one archive holds.
func (o options) contents(p platform) (fs.FS, error) {
	scratch, err := os.MkdirTemp("", "kubectl-lab-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := o.build(p, scratch, "./cmd/..."); err != nil {
		return nil, err
	}
	// The nodes run Linux on the host's architecture, whatever the host runs.
	if err := o.build(platform{"linux", p.Arch}, filepath.Join(scratch, "labd"), "./image"); err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for _, path := range []string{
		filepath.Join(scratch, p.program("kubectl-lab")),
		filepath.Join(scratch, p.program("labjudge")),
		filepath.Join(scratch, "labd"),
		"hack/kubectl_complete-lab",
		"LICENSE",
	} {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[filepath.Base(path)] = &fstest.MapFile{Data: data, Mode: 0o755, ModTime: fixedTime}
	}
	files["LICENSE"].Mode = 0o644
	return files, nil
}

func (o options) build(p platform, out, packages string) error {
	cmd := exec.Command("go", "build", fmt.Sprint("-trimpath=", o.trimpath), "-buildvcs=false", "-mod=readonly",
		"-ldflags=-s -w -X "+version.Module+"/internal/version.release="+o.version, "-o", out, packages)
	cmd.Env = append(cmd.Environ(), "GOOS="+p.OS, "GOARCH="+p.Arch, "CGO_ENABLED=0", "GOWORK=off", "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("build %s for %s/%s: %w", packages, p.OS, p.Arch, err)
	}
	return nil
}
