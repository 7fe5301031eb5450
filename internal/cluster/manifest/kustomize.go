package manifest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name))
}

// Kustomization returns the file of a folder's kustomization. As a source, that file gives what "kubectl -k" would.
func Kustomization(folder string) (string, error) {
	if _, err := os.Stat(folder); err != nil || isKustomization(folder) {
		return folder, err
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name), nil
		}
	}
	return "", fmt.Errorf("%s is not a folder with a kustomization.yaml: for plain manifests, use -f", folder)
}

// renderTops renders the kustomizations that none of the others reads. It also returns the real paths of all that was read.
func renderTops(names []string) (files []File, used map[string]bool, _ error) {
	used = map[string]bool{}
	var all []*rendering
	bases := map[string]bool{}
	for _, name := range names {
		if bases[yamlfile.Real(name)] {
			continue
		}
		r := render(name)
		all = append(all, r)
		maps.Copy(used, r.read)
		// One that failed may have read itself, by way of another. Those must not hide each other.
		if delete(r.read, r.top); r.err == nil {
			maps.Copy(bases, r.read)
		}
	}
	var problems []error
	for _, r := range all {
		switch {
		case bases[r.top], r.component && len(names) > 1: // a component is only a part of what uses it
		case r.err != nil:
			problems = append(problems, fmt.Errorf("%s: %w", r.name, r.err))
		default:
			files = append(files, File{File: yamlfile.File{Name: r.name, Data: r.output}, Rendered: true})
		}
	}
	return files, used, errors.Join(problems...)
}

// rendering is one run of Kustomize, and the disk as that run sees it: within our limits, and with each read noted.
type rendering struct {
	filesys.FileSystem
	// name is the kustomization's file, and top its real path.
	name, top string
	component bool
	// wantsOrigins says that the kustomization itself asks for the annotation that names each object's file.
	wantsOrigins bool
	read         map[string]bool
	output       []byte
	err          error
}

func render(name string) *rendering {
	r := &rendering{FileSystem: filesys.MakeFsOnDisk(), name: name, top: yamlfile.Real(name), read: map[string]bool{}}
	switch err := r.run(); {
	case r.err != nil: // the library words a refused file as a missing one
	case err != nil && strings.Contains(err.Error(), "--enable-helm"):
		r.err = fmt.Errorf(`it renders a Helm chart: pass its output, as in "kubectl kustomize --enable-helm %s | kubectl lab ... -f -"`, filepath.Dir(name))
	case err != nil:
		r.err = fmt.Errorf("it cannot be rendered: %w", err)
	}
	return r
}

// run writes each object under a comment that names its file, as Helm does.
func (r *rendering) run() (err error) {
	defer func() {
		if crash := recover(); crash != nil { // as some malformed patches make it do
			err = fmt.Errorf("the library crashed: %v", crash)
		}
	}()
	folder := filepath.Dir(r.name)
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(r, yamlfile.Real(folder))
	if err != nil {
		return err
	}
	for _, object := range objects.Resources() {
		source := ""
		if origin, err := object.GetOrigin(); err == nil && origin != nil && origin.Path != "" && origin.Repo == "" {
			source = strings.ReplaceAll(filepath.Join(folder, origin.Path), "\n", " ")
		}
		if !r.wantsOrigins {
			if err := object.SetOrigin(nil); err != nil {
				return err
			}
		}
		text, err := object.AsYAML()
		if err != nil {
			return err
		}
		r.output = fmt.Appendf(r.output, "---\n# Source: %s\n%s", source, text)
	}
	return nil
}

// ReadFile also makes the top kustomization ask for origins.
func (r *rendering) ReadFile(path string) ([]byte, error) {
	data, err := yamlfile.ReadFile(path)
	if err == nil {
		r.read[yamlfile.Real(path)] = true
		if _, refused := yamlfile.Documents(path, data); errors.Is(refused, yamlfile.ErrTooLarge) {
			err = refused
		}
	}
	if errors.Is(err, yamlfile.ErrTooLarge) {
		r.err = err
	}
	if err != nil {
		return nil, err
	}
	var k types.Kustomization
	if yamlfile.Real(path) != r.top || k.Unmarshal(data) != nil || k.CheckEmpty() != nil {
		return data, nil // the library says what is wrong with it
	}
	r.component, r.wantsOrigins = k.Kind == types.ComponentKind, slices.Contains(k.BuildMetadata, types.OriginAnnotations)
	k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
	return kubeyaml.Marshal(k)
}
