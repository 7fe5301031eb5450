package check

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
)

// writeComponent writes the changes that were tried and kept, as a Kustomize component.
func (b *clusterBench) writeComponent(changes []checkup.Change) error {
	drafts, err := b.drafts(slices.DeleteFunc(slices.Clone(changes), func(c checkup.Change) bool { return !c.Tried }))
	if err != nil || len(drafts) == 0 {
		return err
	}
	files, err := componentOf(drafts, b.namespaceOf)
	if err != nil {
		return err
	}
	folder := filepath.Join(b.Folder, checkup.FixFolder)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// document is a patch or an object, of which only the head is read here.
type document struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace,omitempty"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec"`
}

// componentOf returns a component's files by name. Each patch also serves "kubectl patch --patch-file".
func componentOf(drafts []*amend.Draft, namespaceOf func(*amend.Draft) string) (map[string][]byte, error) {
	files := map[string][]byte{}
	component := types.Kustomization{TypeMeta: types.TypeMeta{APIVersion: types.ComponentVersion, Kind: types.ComponentKind}}
	for _, draft := range drafts {
		w := draft.Original
		patch, err := draft.Patch()
		if err != nil {
			return nil, err
		}
		// The base may name no namespace, so a target names one only to tell two of a name apart.
		twin := slices.ContainsFunc(drafts, func(other *amend.Draft) bool { return other != draft && other.Original.Name == w.Name })
		for _, text := range append([]json.RawMessage{patch}, draft.Objects(namespaceOf(draft))...) {
			doc := document{TypeMeta: metav1.TypeMeta{APIVersion: w.Kind.APIVersion(), Kind: string(w.Kind)}}
			if doc.Metadata.Name = w.Name; text == nil {
				continue
			}
			if err := json.Unmarshal(text, &doc); err != nil {
				return nil, err
			}
			target := resid.ResId{Gvk: resid.Gvk{Kind: doc.Kind}, Name: strings.ReplaceAll(doc.Metadata.Name, ".", `\.`)}
			name := strings.ToLower(fmt.Sprintf("%s-%s.yaml", doc.Kind, doc.Metadata.Name))
			if twin {
				target.Namespace, name = namespaceOf(draft), w.Namespace+"-"+name
			}
			if files[name], err = yaml.Marshal(doc); err != nil {
				return nil, err
			}
			if draft.Budget != nil && doc.Kind == draft.Budget.Kind {
				component.Resources = append(component.Resources, name)
			} else {
				component.Patches = append(component.Patches, types.Patch{Path: name, Target: &types.Selector{ResId: target}})
			}
		}
	}
	var err error
	files["kustomization.yaml"], err = yaml.Marshal(component)
	return files, err
}
