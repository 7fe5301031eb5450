package watcher

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// apiServer answers each listing of the pods with the next of lists, and each watch of them with
// the next of watches, after which it cuts the connection. Other resources are empty and quiet.
func apiServer(lists, watches chan string) http.HandlerFunc {
	kinds := map[string]string{"pods": "Pod", "nodes": "Node", "events": "Event", "endpointslices": "EndpointSlice"}
	return func(w http.ResponseWriter, r *http.Request) {
		resource, query := path.Base(r.URL.Path), r.URL.Query()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case query.Has("sendInitialEvents"):
			http.Error(w, "list first", http.StatusBadRequest)
		case !query.Has("watch"):
			items, version := "", "v1"
			switch resource {
			case "pods":
				items = <-lists
			case "endpointslices":
				version = "discovery.k8s.io/v1"
			}
			fmt.Fprintf(w, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"1"},"items":[%s]}`, version, kinds[resource], items)
		case resource != "pods":
			<-r.Context().Done()
		default:
			select {
			case events := <-watches:
				fmt.Fprintln(w, events)
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			case <-r.Context().Done():
			}
		}
	}
}

func TestTheWatcherSurvivesACutWatchAndA410(t *testing.T) {
	pod := func(name string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":%q,"resourceVersion":"2"}}`, name)
	}
	lists, watches := make(chan string, 2), make(chan string, 3)
	lists <- pod("a")
	watches <- `{"type":"ADDED","object":` + pod("b") + `}`
	watches <- `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`
	lists <- pod("b") // a went while the watch was down
	watches <- `{"type":"ADDED","object":` + pod("c") + `}`
	server := httptest.NewServer(apiServer(lists, watches))
	defer server.Close()

	config := &rest.Config{Host: server.URL, QPS: 1000, Burst: 1000}
	seen := make(chan string, 100)
	api := API{Core: coreclient.NewForConfigOrDie(config).RESTClient(), Discovery: discoveryclient.NewForConfigOrDie(config).RESTClient()}
	w := New(api, func(line lines.Line) {
		if pod, ok := line.(*lines.Pod); ok && pod.Type != "MODIFIED" {
			seen <- fmt.Sprint(pod.Type, " ", pod.Name, " deleting=", pod.Deleting)
		}
	})
	if _, err := w.Watch(t.Context(), []wire.Scope{{Namespace: "shop", Service: "shop"}}); err != nil {
		t.Fatal(err)
	}
	defer w.stop()
	for _, want := range []string{"ADDED a deleting=false", "ADDED b deleting=false", "DELETED a deleting=true", "ADDED c deleting=false"} {
		select {
		case got := <-seen:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%q never came", want)
		}
	}
}

func TestTheSlicesOfAServiceAreMerged(t *testing.T) {
	var last []lines.Endpoint
	handle := sliceChanges(wire.Scope{Service: "shop", PortName: "http"}, func(line lines.Line) { last = line.(*lines.Slice).Endpoints })
	send := func(kind watch.EventType, name, portName string, port int32, ready bool, ips ...string) {
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: name}, AddressType: discoveryv1.AddressTypeIPv4,
			Ports: []discoveryv1.EndpointPort{{Name: &portName, Port: &port}},
		}
		for _, ip := range ips {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &ready}})
		}
		handle(change[*discoveryv1.EndpointSlice]{kind: kind, object: slice})
	}
	ready := func(ip string, port int) lines.Endpoint {
		return lines.Endpoint{IP: ip, Port: port, Ready: true, Serving: true}
	}

	send(watch.Added, "old", "http", 8080, false, "10.0.0.1")
	send(watch.Added, "new", "http", 8080, true, "10.0.0.1")
	send(watch.Added, "other-number", "http", 9090, true, "10.0.0.2")
	send(watch.Added, "other-port", "metrics", 9100, true, "10.0.0.3")
	if want := []lines.Endpoint{ready("10.0.0.1", 8080), ready("10.0.0.2", 9090)}; !reflect.DeepEqual(last, want) {
		t.Errorf("got %+v, want %+v", last, want)
	}
	send(watch.Deleted, "new", "http", 8080, true, "10.0.0.1")
	if want := []lines.Endpoint{{IP: "10.0.0.1", Port: 8080}, ready("10.0.0.2", 9090)}; !reflect.DeepEqual(last, want) {
		t.Errorf("got %+v, want %+v", last, want)
	}
}

func TestLinesQuoteNothingOfTheWorkload(t *testing.T) {
	pod := podLine(change[*corev1.Pod]{object: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "shop", "owner": "planted"}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Message: "planted"}},
		}}},
	}}, map[string]string{"app": "shop"})
	event := eventLine(change[*corev1.Event]{object: &corev1.Event{
		Reason: "Unhealthy", Message: "Liveness probe failed: readiness probe planted",
		InvolvedObject: corev1.ObjectReference{FieldPath: "spec.containers{app}"},
	}})
	if text, _ := json.Marshal([]lines.Line{pod, event}); strings.Contains(string(text), "planted") {
		t.Errorf("got %s", text)
	}
	if pod.Labels["app"] != "shop" || *pod.Containers[0].ExitCode != 137 || event.Probe != "liveness" || event.Container != "app" {
		t.Errorf("got %+v and %+v", pod, event)
	}
}

func TestAPodHasEachLineOnceWhicheverSelectorsPickIt(t *testing.T) {
	var got []string
	handle := podChanges(selectors{{"app": "api"}, {"app": "api", "tier": "web"}}, func(line lines.Line) {
		pod := line.(*lines.Pod)
		got = append(got, fmt.Sprint(pod.Type, " ", pod.UID, " ", pod.Owner))
	})
	send := func(kind watch.EventType, uid types.UID, app, ownerKind, owner string) {
		handle(change[*corev1.Pod]{kind: kind, object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: "api-0", UID: uid, Labels: map[string]string{"app": app, "tier": "web", "pod-template-hash": "5d8"},
			OwnerReferences: []metav1.OwnerReference{{Kind: ownerKind, Name: owner, Controller: new(true)}},
		}}})
	}
	send(watch.Added, "a", "other", "ReplicaSet", "api-5d8")
	send(watch.Modified, "a", "api", "ReplicaSet", "api-5d8")
	send(watch.Modified, "b", "api", "StatefulSet", "api")
	send(watch.Modified, "b", "other", "StatefulSet", "api")
	send(watch.Added, "c", "api", "Job", "migrate")
	send(watch.Deleted, "c", "api", "Job", "migrate")
	want := "ADDED a deploy/api, DELETED a deploy/api, ADDED b sts/api, DELETED b sts/api, ADDED c job/migrate, DELETED c job/migrate"
	if got := strings.Join(got, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
