package labimage

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// labdVariable names a labd to use in place of any other.
const labdVariable = "KUBECTL_LAB_LABD"

var architectures = map[elf.Machine]string{
	elf.EM_X86_64:  "amd64",
	elf.EM_AARCH64: "arm64",
	elf.EM_PPC64:   "ppc64le",
	elf.EM_S390:    "s390x",
}

// findLabd returns the path of a labd that can run on nodes of that architecture.
func findLabd(ctx context.Context, arch string, progress func(string)) (string, error) {
	if path := os.Getenv(labdVariable); path != "" {
		if err := checkLabd(path, arch); err != nil {
			return "", fmt.Errorf("%s: %w", labdVariable, err)
		}
		return path, nil
	}
	plugin, err := os.Executable()
	if err != nil {
		return "", err
	}
	return labdFor(ctx, plugin, arch, progress)
}

// labdFor looks beside the plugin, and otherwise builds labd.
func labdFor(ctx context.Context, plugin, arch string, progress func(string)) (string, error) {
	plugin, err := filepath.EvalSymlinks(plugin) // Krew starts the plugin through a link
	if err != nil {
		return "", err
	}
	beside := filepath.Join(filepath.Dir(plugin), "labd")
	unfit := checkLabd(beside, arch)
	if unfit == nil {
		return beside, nil
	}
	if errors.Is(unfit, fs.ErrNotExist) {
		unfit = fmt.Errorf("there is no %s", beside)
	}
	built, err := buildOnce(ctx, plugin, arch, progress)
	if err != nil {
		return "", fmt.Errorf("%w, and none could be built (%w): set %s to the labd of a linux_%s release archive", unfit, err, labdVariable, arch)
	}
	return built, nil
}

// checkLabd tells why the file cannot run in an otherwise empty image on that architecture.
func checkLabd(path, arch string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return fmt.Errorf("%s is not a Linux program", path)
	}
	if got, known := architectures[program.Machine]; got != arch {
		if !known {
			got = program.Machine.String()
		}
		return fmt.Errorf("%s is built for %s, but the nodes are %s", path, got, arch)
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			return fmt.Errorf("%s needs shared libraries, which the image lacks: build it with CGO_ENABLED=0", path)
		}
	}
	return nil
}
