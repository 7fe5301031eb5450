package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// Stdin is the source that stands for standard input.
const Stdin = "-"

// File is YAML that a source gives.
type File struct {
	yamlfile.File
	// Rendered says that Data is the output of the kustomization in Name.
	Rendered bool
	// Unused says that the file lies in the folder of a kustomization, and that none reads it.
	Unused bool
}

// Files reads a file, a folder or Stdin. Each kustomization that no other one builds on is rendered, and
// stands for the files that it reads. Beside an error, it returns what could be read.
func Files(source string, stdin io.Reader) ([]File, error) {
	if source == Stdin {
		if stdin == nil {
			return nil, errors.New("the manifests cannot come from standard input here: save them to a file and name that")
		}
		data, err := yamlfile.ReadAll("standard input", stdin)
		if err != nil {
			return nil, err
		}
		return []File{{File: yamlfile.File{Name: "standard input", Data: data}}}, nil
	}
	names, err := yamlfile.List(source)
	files, used, renderErr := renderTops(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isKustomization(name) }))
	problems := []error{err, renderErr}

	kustomized, templates := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		if isKustomization(name) {
			kustomized[filepath.Dir(name)] = true
		} else if filepath.Base(name) == "Chart.yaml" {
			templates[filepath.Join(filepath.Dir(name), "templates")] = true
		}
	}
	refused := map[string]bool{}
	for _, name := range names {
		if isKustomization(name) || used[yamlfile.Real(name)] {
			continue
		}
		data, err := yamlfile.ReadFile(name)
		switch folder := enclosing(name, templates); {
		case err != nil:
			problems = append(problems, err)
		case folder == "" || !bytes.Contains(data, []byte("{{")):
			files = append(files, File{File: yamlfile.File{Name: name, Data: data}, Unused: enclosing(name, kustomized) != ""})
		case !refused[folder]:
			refused[folder] = true
			problems = append(problems, fmt.Errorf(`%s is a Helm chart: pass its output, as in "helm template %[1]s | kubectl lab ... -f -"`, filepath.Dir(folder)))
		}
	}
	return files, errors.Join(problems...)
}

// enclosing returns the nearest of the folders that a file lies under, or "".
func enclosing(name string, folders map[string]bool) string {
	for name != filepath.Dir(name) {
		if name = filepath.Dir(name); folders[name] {
			return name
		}
	}
	return ""
}

// filesToApply is Files for those who change a cluster. A folder with a kustomization means that one alone,
// and a choice among overlays is left to the user.
func filesToApply(source string, stdin io.Reader) ([]File, error) {
	if name, err := Kustomization(source); err == nil && source != Stdin {
		source = name
	}
	files, err := Files(source, stdin)
	files = slices.DeleteFunc(files, func(f File) bool { return f.Unused })
	var tops []string
	for _, f := range files {
		if f.Rendered {
			tops = append(tops, filepath.Dir(f.Name))
		}
	}
	if len(tops) > 1 {
		return nil, fmt.Errorf("%s holds several kustomizations: name each one to apply with -k, from %s", source, strings.Join(tops, ", "))
	}
	return files, err
}
