package mesh

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
)

func istiod(revision string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
		Namespace: "elsewhere", Name: "istiod-" + revision, Labels: map[string]string{"app": "istiod", "istio.io/rev": revision},
	}}
}

func ztunnel(env ...corev1.EnvVar) *appsv1.DaemonSet {
	daemons := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ztunnel"}}
	daemons.Spec.Template.Labels = map[string]string{"app": "ztunnel"}
	daemons.Spec.Template.Spec.Containers = []corev1.Container{{Name: ProxyContainer, Env: env}}
	return daemons
}

func TestFindAndEnrol(t *testing.T) {
	for want, objects := range map[string][]runtime.Object{
		"":                                {ztunnel()},
		"sidecar istio-injection=enabled": {istiod("canary"), istiod("default"), istiod("old"), &appsv1.DaemonSet{}},
		"sidecar istio.io/rev=canary":     {istiod("canary")},
		"ambient istio-injection=disabled,istio.io/dataplane-mode=ambient": {istiod("default"), ztunnel()},
	} {
		found, err := Find(t.Context(), fake.NewClientset(objects...))
		got := found.Mode()
		if found != nil {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{InjectionLabel: "disabled"}}}
			Enrol(namespace, got, found.Revision)
			got += " " + labels.FormatLabels(namespace.Labels)
		}
		if err != nil || got != want || found.Offers(Sidecar) != (want != "") || found.Offers(Ambient) != strings.HasPrefix(want, Ambient) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestModeOf(t *testing.T) {
	proxy := []corev1.Container{{Name: "app"}, {Name: ProxyContainer}}
	redirected := func(state string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: map[string]string{"ambient.istio.io/redirection": state}}
	}
	for i, test := range []struct {
		pod  corev1.Pod
		want string
	}{
		{corev1.Pod{Spec: corev1.PodSpec{Containers: proxy}}, Sidecar},
		{corev1.Pod{Spec: corev1.PodSpec{InitContainers: proxy}}, Sidecar},
		{corev1.Pod{ObjectMeta: redirected("enabled")}, Ambient},
		{corev1.Pod{ObjectMeta: redirected("pending")}, ""},
	} {
		if got := ModeOf(&test.pod); got != test.want {
			t.Errorf("pod %d: got %q, want %q", i, got, test.want)
		}
	}
}

func TestDrain(t *testing.T) {
	grace := func(seconds string) corev1.EnvVar { return corev1.EnvVar{Name: graceVariable, Value: seconds} }
	for want, env := range map[time.Duration][]corev1.EnvVar{
		25: {grace("30")}, 9: {grace("10")}, 1: {grace("1")}, 5: nil, 31: {grace("30"), {Name: DeadlineVariable, Value: "31s"}},
	} {
		if deadline, killed := Drain(ztunnel(env...)); deadline != want*time.Second || killed != 30*time.Second {
			t.Errorf("%v: got %s and %s", env, deadline, killed)
		}
	}
}

func TestZtunnelIsUnsettledWhileAnOldPodDrains(t *testing.T) {
	ready := corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	draining := ready
	draining.DeletionTimestamp = &metav1.Time{}
	settled := ztunnel()
	settled.Status = appsv1.DaemonSetStatus{DesiredNumberScheduled: 1, UpdatedNumberScheduled: 1}
	changed := settled.DeepCopy()
	changed.Generation++
	for _, test := range []struct{ got, want string }{
		{unsettled(settled, []corev1.Pod{ready}), ""},
		{unsettled(settled, []corev1.Pod{ready, draining}), "still stopping"},
		{unsettled(settled, []corev1.Pod{{}}), "not ready"},
		{unsettled(settled, nil), "rolling out"},
		{unsettled(changed, []corev1.Pod{ready}), "rolling out"},
	} {
		if !strings.Contains(test.got, test.want) || test.want == "" && test.got != "" {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}

func TestADenialNamesOnlyTheCallersAndTheWorkload(t *testing.T) {
	posted := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- r.URL.Path + " " + string(body)
	}))
	defer server.Close()
	denial := Denial{Namespace: "shop", Selector: map[string]string{"app": "cart"}, FromNamespace: "lab", FromAccount: "default"}
	if err := denial.Create(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})); err != nil {
		t.Fatal(err)
	}
	want := `/apis/security.istio.io/v1/namespaces/shop/authorizationpolicies {"kind":"AuthorizationPolicy","apiVersion":"security.istio.io/v1",` +
		`"metadata":{"name":"kubectl-lab","namespace":"shop"},"spec":{"selector":{"matchLabels":{"app":"cart"}},"action":"DENY",` +
		`"rules":[{"from":[{"source":{"principals":["*/ns/lab/sa/default"]}}]}]}}`
	if got := <-posted; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
