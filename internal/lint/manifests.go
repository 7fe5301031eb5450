package lint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// Manifests is a set of objects that are checked together. The zero value is empty.
type Manifests struct {
	workloads   []*workload
	services    []*service
	budgets     []*budget
	autoscalers []*autoscaler
	claims      []*claim
	monitors    []*monitor
	// chosen, if set, narrows the check to those workloads.
	chosen []*workload

	// read is what has been found in the writing of the objects, before any rule is applied.
	read Report
	// objects counts those of every kind.
	objects int
	// live says that the objects come from a cluster, so that what is missing does not exist.
	live bool
	// budgetsHidden says that the cluster would not list them.
	budgetsHidden bool
	linked        bool
	problems      []error
}

// kind is a kind of object that lint reads.
type kind struct {
	// versions are the apiVersions that a cluster serves it at, the usual one first.
	versions []string
	// schema has its fields. One of lint's own types has only those that the rules need.
	schema reflect.Type
	// add takes in the object as JSON.
	add func(*Manifests, origin, []byte) error
}

func kindOf[Schema any](add func(*Manifests, origin, []byte) error, versions ...string) kind {
	return kind{versions, reflect.TypeFor[Schema](), add}
}

var kinds = map[string]kind{
	"Deployment":              kindOf[appsv1.Deployment](addWorkload, "apps/v1"),
	"StatefulSet":             kindOf[appsv1.StatefulSet](addWorkload, "apps/v1"),
	"DaemonSet":               kindOf[appsv1.DaemonSet](addWorkload, "apps/v1"),
	"ReplicaSet":              kindOf[appsv1.ReplicaSet](addWorkload, "apps/v1"),
	"ReplicationController":   kindOf[corev1.ReplicationController](addWorkload, "v1"),
	"Rollout":                 kindOf[workload](addWorkload, "argoproj.io/v1alpha1"),
	"Job":                     kindOf[batchv1.Job](addWorkload, "batch/v1"),
	"CronJob":                 kindOf[batchv1.CronJob](addWorkload, "batch/v1"),
	"Pod":                     kindOf[corev1.Pod](addWorkload, "v1"),
	"Service":                 kindOf[corev1.Service](addTo(func(m *Manifests) *[]*service { return &m.services }), "v1"),
	"PodDisruptionBudget":     kindOf[policyv1.PodDisruptionBudget](addTo(func(m *Manifests) *[]*budget { return &m.budgets }), "policy/v1"),
	"HorizontalPodAutoscaler": kindOf[autoscaler](addAutoscaler, "autoscaling/v2", "autoscaling/v1"),
	"ScaledObject":            kindOf[autoscaler](addAutoscaler, "keda.sh/v1alpha1"),
	"PersistentVolumeClaim":   kindOf[corev1.PersistentVolumeClaim](addTo(func(m *Manifests) *[]*claim { return &m.claims }), "v1"),
	"ServiceMonitor":          kindOf[monitor](addTo(func(m *Manifests) *[]*monitor { return &m.monitors }), "monitoring.coreos.com/v1"),
}

var addAutoscaler = addTo(func(m *Manifests) *[]*autoscaler { return &m.autoscalers })

// addTo returns a function that decodes an object into one of the lists.
func addTo[T any, P interface {
	*T
	base() *object
}](list func(*Manifests) *[]P) func(*Manifests, origin, []byte) error {
	return func(m *Manifests, from origin, data []byte) error {
		decoded := P(new(T))
		if err := unmarshal(data, decoded); err != nil {
			return err
		}
		decoded.base().origin = from
		*list(m) = append(*list(m), decoded)
		return nil
	}
}

func addWorkload(m *Manifests, from origin, data []byte) error {
	w := &workload{podsFrom: from}
	if err := unmarshal(data, w); err != nil {
		return err
	}
	var err error
	switch w.origin = from; w.Kind {
	case "Pod":
		err = unmarshal(data, &w.Spec.Template)
	case "CronJob":
		var cron batchv1.CronJob
		err = unmarshal(data, &cron)
		w.Spec.Template = cron.Spec.JobTemplate.Spec.Template
	}
	// The owner's own template says the same, and a chart's test runs beside no real traffic.
	owned := !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Rollout"}, w.Kind) && len(w.OwnerReferences) > 0
	if err == nil && !owned && !strings.HasPrefix(w.Annotations["helm.sh/hook"], "test") {
		m.workloads = append(m.workloads, w)
	}
	return err
}

// unmarshal minds the case of keys, as the API server does.
func unmarshal(data []byte, into any) error {
	err := kubejson.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a %s: the API server would refuse this object too", strings.TrimPrefix(mismatch.Field, "object."), mismatch.Value)
	}
	return err
}

// Add reads the documents of one file. What cannot be read is reported by Check.
func (m *Manifests) Add(file string, data []byte) { m.add(origin{file: file}, data) }

// AddRendered reads the output of the kustomization in a file.
func (m *Manifests) AddRendered(file string, data []byte) {
	m.add(origin{file: file, rendered: true}, data)
}

// AddUnused names the workloads of a file that its folder's kustomization leaves out.
func (m *Manifests) AddUnused(file string, data []byte) {
	var unused Manifests
	unused.Add(file, data)
	for _, w := range unused.workloads {
		if w.replicated() {
			m.read.Unchecked = append(m.read.Unchecked, Note{w.place(w.line()), "no kustomization reads its file: to check it, name the file with -f"})
		}
	}
}

func (m *Manifests) add(from origin, data []byte) {
	advise := func(err error) error {
		if !errors.Is(err, yamlfile.ErrTooLarge) && !from.rendered && bytes.Contains(data, []byte("{{")) {
			return fmt.Errorf("%w; if this is a chart's template, render it first: helm template CHART | kubectl lab lint -f -", err)
		}
		return err
	}
	roots, unread := yamlfile.Documents(from.file, data)
	templates := yamlfile.TemplatesIn(data)
	for _, root := range roots {
		from.template = templates.Of(root)
		for _, from.node = range flatten(root) {
			if err := m.addObject(from); err != nil {
				m.problem(from, from.line(), advise(err))
			}
		}
	}
	if unread != nil {
		m.problems = append(m.problems, advise(unread))
	}
}

// flatten returns the items of a List or an array, at any depth, or else the document itself.
func flatten(doc *yaml.Node) (objects []*yaml.Node) {
	doc = yamlfile.Resolve(doc)
	if items := yamlfile.Find(doc, "items"); items != nil && strings.HasSuffix(yamlfile.Text(doc, "kind"), "List") {
		doc = items
	}
	if doc.Kind != yaml.SequenceNode {
		return []*yaml.Node{doc}
	}
	for _, item := range doc.Content {
		objects = append(objects, flatten(item)...)
	}
	return objects
}

// retired matches the versions that clusters once served, and that a chart may still choose when it is rendered with no cluster.
var retired = regexp.MustCompile(`^(policy|batch|autoscaling)/v\dbeta\d$`)

// misplaced matches the groups that Kubernetes keeps for itself. None of them has a kind that lint reads.
var misplaced = regexp.MustCompile(`(^|\.)(k8s|kubernetes)\.io$`)

func (m *Manifests) addObject(from origin) error {
	version := yamlfile.Text(from.node, "apiVersion")
	o := object{origin: from, Kind: yamlfile.Text(from.node, "kind")}
	o.Name, o.Namespace = yamlfile.Text(from.node, "metadata", "name"), yamlfile.Text(from.node, "metadata", "namespace")
	if version != "" && o.Kind != "" {
		m.objects++
	}
	for _, repeat := range yamlfile.Repeats(from.node) {
		if first, second := repeat[0], repeat[1]; first.Key.Value == "kind" {
			return fmt.Errorf("kind is at line %d and again at line %d, and only the last counts: put --- between the two objects", first.Key.Line, second.Key.Line)
		}
	}

	k, known := kinds[o.Kind]
	group, _, _ := strings.Cut(version, "/")
	// The group of a custom resource has a dot, and it may call its kinds what it likes.
	custom := strings.Contains(group, ".") && (!known || !strings.HasPrefix(k.versions[0], group) && !misplaced.MatchString(group))
	hasPods := yamlfile.Find(from.node, "spec", "template", "spec", "containers") != nil
	switch {
	case custom && hasPods:
		m.read.Unchecked = append(m.read.Unchecked, Note{o.place(o.line()), fmt.Sprintf("lint does not know how the kind %s of %s replaces its pods", o.Kind, group)})
		return nil
	case custom, known && version == "" && yamlfile.Find(from.node, "metadata") == nil: // a chart's values may have a kind
		return nil
	case !known:
		return unknownKind(o.Kind, version, hasPods)
	}

	var misversioned error
	if wrong := fmt.Sprintf("no cluster serves a %s at apiVersion %q: write %s", o.Kind, version, k.versions[0]); retired.MatchString(version) {
		m.read.Notes = append(m.read.Notes, Finding{Rule: oldVersion, Place: o.place(o.line("apiVersion")),
			Problem: fmt.Sprintf("Clusters no longer serve a %s at %s.", o.Kind, version), Fix: fmt.Sprintf("Write %s.", k.versions[0])})
	} else if !slices.Contains(k.versions, version) {
		misversioned = errors.New(wrong)
	}
	fields := fieldReader{object: &o, report: &m.read}
	fields.walk(from.node, k.schema, "")
	data, err := yamlfile.JSON(from.node, fields.blank...)
	if err == nil {
		err = k.add(m, o.origin, data)
	}
	return cmp.Or(misversioned, err)
}

// unknownKind tells a slip in a kind that lint reads from the many kinds that it has no use for.
func unknownKind(name, version string, hasPods bool) error {
	meant := cellfile.Closest(name, slices.Sorted(maps.Keys(kinds)))
	switch {
	case scheme.Scheme.Recognizes(schema.FromAPIVersionAndKind(version, name)):
	case meant != "" && slices.Contains(kinds[meant].versions, version):
		group, _, _ := strings.Cut(version, "/")
		return fmt.Errorf("%s has no kind %q: write %s", group, name, meant)
	case hasPods && name == "" && version == "":
		return errors.New("this has a pod template, but no apiVersion and kind: add them, or leave the file out")
	case hasPods:
		return fmt.Errorf("apiVersion %q has no kind %q: write Deployment, StatefulSet or DaemonSet, in apps/v1", version, name)
	}
	return nil
}

func (m *Manifests) problem(from origin, line int, err error) {
	switch {
	case from.rendered:
		err = fmt.Errorf("%s (%s): %w", from.file, from.template, err)
	case from.file != "":
		err = fmt.Errorf("%s:%d: %w", from.file, line, err)
	}
	m.problems = append(m.problems, err)
}

// Unread adds an error from the reading of files, for Check to report beside its own.
func (m *Manifests) Unread(err error) {
	if err != nil {
		m.problems = append(m.problems, err)
	}
}

func (m *Manifests) err() error {
	if m.objects == 0 && len(m.problems) == 0 && !m.live {
		return errors.New("the input holds no Kubernetes object")
	}
	return errors.Join(m.problems...)
}
