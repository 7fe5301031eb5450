package lint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// Manifests is a set of objects that are checked together. The zero value is empty.
type Manifests struct {
	workloads   []*workload
	services    []*service
	budgets     []*budget
	autoscalers []*autoscaler
	// others are workloads of kinds that the rules do not know.
	others []Note
	// objects counts those of every kind.
	objects int
	// live says that the objects come from a cluster, so that what is missing does not exist.
	live     bool
	problems []error
}

// origin is where an object was read. A live object has no node.
type origin struct {
	file, template string
	node           *yaml.Node
}

// workload has what Deployments, StatefulSets and DaemonSets share.
type workload struct {
	origin            `json:"-"`
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas *int32                    `json:"replicas"`
		Strategy appsv1.DeploymentStrategy `json:"strategy"`
		Template corev1.PodTemplateSpec    `json:"template"`
	} `json:"spec"`
}

type service struct {
	origin `json:"-"`
	corev1.Service
}

type budget struct {
	origin `json:"-"`
	policyv1.PodDisruptionBudget
}

// autoscaler reads only fields that every version of the HorizontalPodAutoscaler has.
type autoscaler struct {
	origin `json:"-"`
	autoscalingv1.HorizontalPodAutoscaler
}

// Add reads the documents of one file. What cannot be read is reported by Check.
func (m *Manifests) Add(file string, data []byte) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	templates := helmSources(data)
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			m.problems = append(m.problems, adviseRendering(yamlfile.SyntaxError(file, err), data))
			return
		}
		from := origin{file: file, node: doc.Content[0]}
		for _, source := range templates {
			if source.line <= from.node.Line {
				from.template = source.name
			}
		}
		for _, object := range flatten(from.node) {
			from.node = object
			if err := m.addObject(from); err != nil {
				m.problem(from, object.Line, adviseRendering(err, data))
			}
		}
	}
}

// flatten returns the items of a List or an array, or else the document itself.
func flatten(doc *yaml.Node) []*yaml.Node {
	if strings.HasSuffix(text(doc, "kind"), "List") {
		if items := yamlfile.Find(doc, "items"); items != nil {
			doc = items
		}
	}
	if doc.Kind == yaml.SequenceNode {
		return doc.Content
	}
	return []*yaml.Node{doc}
}

func text(node *yaml.Node, key string) string {
	if value := yamlfile.Find(node, key); value != nil {
		return value.Value
	}
	return ""
}

func (m *Manifests) addObject(from origin) error {
	group, _, _ := strings.Cut(text(from.node, "apiVersion"), "/")
	kind := text(from.node, "kind")
	if group != "" && kind != "" {
		m.objects++
	}
	switch group + " " + kind {
	case "apps Deployment", "apps StatefulSet", "apps DaemonSet":
		return decode(from.node, &workload{origin: from}, &m.workloads)
	case "v1 Service":
		return decode(from.node, &service{origin: from}, &m.services)
	case "policy PodDisruptionBudget":
		return decode(from.node, &budget{origin: from}, &m.budgets)
	case "autoscaling HorizontalPodAutoscaler":
		return decode(from.node, &autoscaler{origin: from}, &m.autoscalers)
	}
	switch {
	case group == "apps" && !slices.Contains([]string{"ReplicaSet", "ControllerRevision"}, kind):
		return fmt.Errorf("apps has no kind %q: write Deployment, StatefulSet or DaemonSet", kind)
	case group == "v1" && strings.EqualFold(kind, "Service"):
		return fmt.Errorf("v1 has no kind %q: write Service", kind)
	case group != "batch" && yamlfile.Find(from.node, "spec", "template", "spec", "containers") != nil:
		name := ""
		if metadata := yamlfile.Find(from.node, "metadata"); metadata != nil {
			name = text(metadata, "name")
		}
		place := Place{File: from.file, Line: from.line(), Template: from.template, Workload: kind + "/" + name}
		m.others = append(m.others, Note{place, "only the Deployments, StatefulSets and DaemonSets of apps/v1 are"})
	}
	return nil
}

// decode goes by way of JSON and minds the case of keys, as the API server does.
func decode[T any](node *yaml.Node, object *T, list *[]*T) error {
	asJSON, err := yamlfile.JSON(node)
	if err != nil {
		return err
	}
	if err := kubejson.Unmarshal(asJSON, object); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s cannot be a %s: the API server would refuse this object too", mismatch.Field, mismatch.Value)
		}
		return err
	}
	*list = append(*list, object)
	return nil
}

func adviseRendering(err error, data []byte) error {
	if bytes.Contains(data, []byte("{{")) {
		return fmt.Errorf("%w; if this is a chart's template, render it first: helm template CHART | kubectl lab lint -f -", err)
	}
	return err
}

type helmSource struct {
	line int
	name string
}

// helmSources finds the comments by which Helm names each document's template.
func helmSources(data []byte) []helmSource {
	var sources []helmSource
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if name, ok := bytes.CutPrefix(line, []byte("# Source: ")); ok {
			sources = append(sources, helmSource{number, string(bytes.TrimSpace(name))})
		}
	}
	return sources
}

func (m *Manifests) problem(from origin, line int, err error) {
	if from.file != "" {
		err = fmt.Errorf("%s:%d: %w", from.file, line, err)
	}
	m.problems = append(m.problems, err)
}

func (m *Manifests) err() error {
	if m.objects == 0 && len(m.problems) == 0 && !m.live {
		return errors.New("the input holds no Kubernetes object")
	}
	return errors.Join(m.problems...)
}

// line follows a path of keys and indexes as far as the object has it, and returns the line where it ends.
func (o origin) line(path ...any) int {
	if o.node == nil {
		return 0
	}
	node, line := o.node, o.node.Line
	for _, step := range path {
		var next *yaml.Node
		if i, isIndex := step.(int); isIndex && i < len(node.Content) {
			next, line = yamlfile.Resolve(node.Content[i]), node.Content[i].Line
		}
		for _, entry := range yamlfile.Entries(node) {
			if entry.Key.Value == step {
				next, line = entry.Value, entry.Key.Line
			}
		}
		if next == nil {
			break
		}
		node = next
	}
	return line
}
