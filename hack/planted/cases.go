package main

import (
	"embed"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"
)

//go:embed apps servers deployment.yaml shared.yaml
var files embed.FS

// change is a strategic merge patch of a Deployment, written from the part that it changes.
type change struct {
	Spec json.RawMessage `json:"spec"`
	Pod  json.RawMessage `json:"pod"`
	// App is for the container that holds the port.
	App json.RawMessage `json:"app"`
}

// planted is a server with one flaw, or with none.
type planted struct {
	Name string `json:"name"`
	change
	// Truth says why it loses requests, and Causes are the names that say the same. A sound case has neither.
	Truth  string   `json:"truth"`
	Causes []string `json:"causes"`
	// Traffic is a key of traffic.
	Traffic string `json:"traffic"`
	// WarmUp covers the start of pods whose readiness cannot be trusted.
	WarmUp string `json:"warmUp"`

	sound change
	// rank is its place in its server's file.
	rank int
}

// traffic has the flags for each kind of traffic. A flaw loses requests only under some.
var traffic = map[string]string{
	"":       "--rate 20 --slow-path /?ms=1500",
	"slow":   "--rate 3 --path /?ms=4000 --timeout 6s",                 // outlasts the sleep
	"slower": "--rate 2 --path /?ms=7000 --timeout 9s",                 // and the 2 s that the kubelet always leaves after it
	"kept":   "--rate 16 --path /?ms=150 --connections 4 --timeout 3s", // each connection is busy 60% of the time
}

// readCases returns every case, named SERVER-FLAW.
func readCases() ([]planted, error) {
	entries, err := files.ReadDir("servers")
	if err != nil {
		return nil, err
	}
	var all []planted
	for _, entry := range entries {
		var server struct {
			Sound change    `json:"sound"`
			Cases []planted `json:"cases"`
		}
		if err := yaml.UnmarshalStrict(embedded(path.Join("servers", entry.Name())), &server); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		for i, c := range server.Cases {
			c.Name, c.sound, c.rank = strings.TrimSuffix(entry.Name(), ".yaml")+"-"+c.Name, server.Sound, i
			all = append(all, c)
		}
	}
	return all, nil
}

func embedded(name string) []byte {
	data, err := files.ReadFile(name)
	if err != nil {
		panic(err) // the names are those of the embed line
	}
	return data
}

func (c change) patches() []string {
	var patches []string
	if c.Spec != nil {
		patches = append(patches, fmt.Sprintf(`{"spec": %s}`, c.Spec))
	}
	if c.Pod != nil {
		patches = append(patches, fmt.Sprintf(`{"spec": {"template": {"spec": %s}}}`, c.Pod))
	}
	if c.App != nil {
		patches = append(patches, fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "app", %s]}}}}`, c.App[1:]))
	}
	return patches
}

// manifests returns the case's Deployment and Service.
func (c planted) manifests() ([]byte, error) {
	document, err := yaml.YAMLToJSON(embedded("deployment.yaml"))
	for _, patch := range append(c.sound.patches(), c.patches()...) {
		if err == nil {
			document, err = strategicpatch.StrategicMergePatch(document, []byte(patch), appsv1.Deployment{})
		}
	}
	var deployment appsv1.Deployment
	if err == nil {
		err = yaml.UnmarshalStrict(document, &deployment)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	labels := map[string]string{"planted": c.Name}
	meta := metav1.ObjectMeta{Name: c.Name, Labels: labels}
	deployment.ObjectMeta, deployment.Spec.Template.Labels = meta, labels
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	service := corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta,
		Spec: corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Port: 8080}}},
	}
	return json.Marshal(struct {
		metav1.TypeMeta
		Items []any `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, []any{deployment, service}})
}
