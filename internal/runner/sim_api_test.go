package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

// objectKey names an object of the simulated API server. With no name it stands for a collection.
type objectKey struct{ resource, namespace, name string }

func keyOfPath(path string) (key objectKey) {
	_, rest, _ := strings.Cut(path, "/v1/")
	parts := strings.Split(rest, "/")
	if parts[0] == "namespaces" && len(parts) > 2 {
		key.namespace, parts = parts[1], parts[2:]
	}
	if key.resource = parts[0]; len(parts) > 1 {
		key.name = parts[1]
	}
	return key
}

// storedObject is an object as JSON, with the parts of it that selectors read.
type storedObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ NodeName string }
	raw      json.RawMessage
}

func parseObject(raw []byte) storedObject {
	object := storedObject{raw: raw}
	must(json.Unmarshal(raw, &object))
	return object
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func encode(value any) []byte {
	raw, err := json.Marshal(value)
	must(err)
	return raw
}

func (s *sim) store(resource string, object metav1.Object) {
	s.objects[objectKey{resource, object.GetNamespace(), object.GetName()}] = parseObject(encode(object))
}

// RoundTrip is the API server, so that the lab's real clients and its real claim are under test.
func (s *sim) RoundTrip(request *http.Request) (*http.Response, error) {
	s.mu.Lock()
	stall := time.Until(s.apiStalledUntil)
	s.mu.Unlock()
	if stall > 0 {
		defer wait.Begin(request.Context(), wait.NoLimit, "the API server has not answered").End() // as the real transport does
		_ = wait.For(request.Context(), stall)
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status, answer := http.StatusOK, s.serve(request, body)
	if answer == nil {
		status, answer = http.StatusNotFound, []byte(`{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404,"message":"not found"}`)
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(answer))}, nil
}

func (s *sim) serve(request *http.Request, body []byte) []byte {
	key, query := keyOfPath(request.URL.Path), request.URL.Query()
	switch {
	case request.URL.Path == "/version":
		return []byte(`{"gitVersion":"v1.34.0"}`)
	case query.Has("dryRun"):
		return body
	case request.Method == http.MethodGet && key.name != "":
		return s.objects[key].raw
	case request.Method == http.MethodGet:
		var items [][]byte
		for _, found := range s.selected(key, query) {
			items = append(items, s.objects[found].raw)
		}
		return fmt.Appendf(nil, `{"items":[%s]}`, bytes.Join(items, []byte(",")))
	case request.Method == http.MethodDelete:
		for _, found := range s.selected(key, query) {
			s.deleted(found)
		}
		return []byte(`{"apiVersion":"v1","kind":"Status","status":"Success"}`)
	}
	object := parseObject(body)
	key.name = object.Metadata.Name
	_, existed := s.objects[key]
	if key.resource == "pods" && existed {
		return s.objects[key].raw // applying a pod again changes nothing
	}
	s.objects[key] = object
	switch {
	case key.resource == "pods":
		var pod corev1.Pod
		must(json.Unmarshal(body, &pod))
		s.addPart(&pod)
	case key == objectKey{"deployments", shopName, shopName}:
		s.shop.changed(body)
	}
	return body
}

// within lists the keys of a collection, or the one key if it names an object.
func (s *sim) within(wanted objectKey) []objectKey {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(s.objects)), func(key objectKey) bool {
		return key.resource != wanted.resource || wanted.namespace != "" && key.namespace != wanted.namespace || wanted.name != "" && key.name != wanted.name
	})
	slices.SortFunc(keys, func(a, b objectKey) int { return strings.Compare(a.name, b.name) })
	return keys
}

func (s *sim) selected(wanted objectKey, query url.Values) []objectKey {
	byLabel, _ := labels.Parse(query.Get("labelSelector"))
	byField := fields.ParseSelectorOrDie(query.Get("fieldSelector"))
	return slices.DeleteFunc(s.within(wanted), func(key objectKey) bool {
		object := s.objects[key]
		return !byLabel.Matches(labels.Set(object.Metadata.Labels)) || !byField.Matches(fields.Set{"spec.nodeName": object.Spec.NodeName})
	})
}

func (s *sim) deleted(key objectKey) {
	if key.resource == "pods" && key.namespace == shopName {
		s.shop.stop(s.shop.named(key.name))
		return
	}
	if part := s.parts[key]; part != nil {
		part.kill()
		delete(s.parts, key)
		if part.role != labparts.RoleClient { // it has a controller
			s.after(s.between(time.Second, s.slowestController), func() { s.addPart(partPod(part.role, part.node)) })
		}
	}
	delete(s.objects, key)
}
