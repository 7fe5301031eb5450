package workload

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
)

func controllerYAML(kind, name, labels string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: prod}, spec: {selector: {matchLabels: %s},
  template: {metadata: {labels: %[3]s}, spec: {containers: [{name: proxy}, {name: app, ports: [{name: http, containerPort: 8080}]}]}}}}`, kind, name, labels)
}

func serviceYAML(name, clusterIP, selector, ports string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: prod}, spec: {clusterIP: %s, selector: %s, ports: [%s]}}`,
		name, clusterIP, selector, ports)
}

func clusterOf(t *testing.T, manifests ...string) *fake.Clientset {
	var objects []runtime.Object
	for _, manifest := range manifests {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+manifest), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	return fake.NewClientset(objects...)
}

func TestResolve(t *testing.T) {
	client := clusterOf(t,
		controllerYAML("ReplicaSet", "bare", "{app: bare}"),
		serviceYAML("bare", "10.96.0.5", "{app: bare}", "{port: 80, targetPort: http}"),
		`{apiVersion: v1, kind: ReplicationController, metadata: {name: old, namespace: prod}, spec: {selector: {app: old},
		  template: {metadata: {labels: {app: old}}, spec: {containers: [{name: app}]}}}}`,
		serviceYAML("old", "10.96.0.6", "{app: old}", "{port: 80, targetPort: 80}"),
		controllerYAML("Deployment", "shop", "{app: shop}"),
		serviceYAML("shop", "10.96.0.1", "{app: shop}", "{port: 80, targetPort: http}, {port: 53, protocol: UDP}"),
		serviceYAML("shop-alias", "10.96.0.2", "{app: shop}", "{port: 81, targetPort: 8080}"),
		serviceYAML("shop-headless", "None", "{app: shop}", "{port: 9000, targetPort: 9000}"),
		controllerYAML("StatefulSet", "db", "{app: db}"),
		serviceYAML("db", "10.96.0.3", "{app: db}", "{name: sql, port: 5432, targetPort: 5433}, {name: metrics, port: 9187, targetPort: 9187}"),
		controllerYAML("Deployment", "stable", "{app: web, track: stable}"),
		controllerYAML("Deployment", "canary", "{app: web, track: canary}"),
		serviceYAML("web", "10.96.0.4", "{app: web}", "{port: 80, targetPort: https}"),
		controllerYAML("DaemonSet", "queue", "{app: queue}"),
		serviceYAML("queue", "None", "{app: queue}", "{port: 1, targetPort: 1}"),
		controllerYAML("Deployment", "worker", "{app: worker}"),
	)
	for _, c := range []struct {
		want cell.Workload
		got  string
	}{
		{cell.Workload{Ref: "Deployment.apps/shop"}, "deploy/shop through shop:80 to app"},
		{cell.Workload{Ref: "svc/shop-alias", Container: "proxy"}, "deploy/shop through shop-alias:81 to proxy"},
		{cell.Workload{Ref: "replicaset/bare"}, "rs/bare through bare:80 to app"},
		{cell.Workload{Ref: "svc/old"}, "rc/old through old:80 to app"},
		{cell.Workload{Ref: "sts/db", Port: "sql"}, "sts/db through db:5432 to proxy"},
		{cell.Workload{Ref: "sts/db", Port: "5433"}, "sts/db through db:5432 to proxy"},
		{cell.Workload{Ref: "sts/db"}, "choose from --service db --port 5432 (sql), --service db --port 9187 (metrics)"},
		{cell.Workload{Ref: "sts/db", Port: "80"}, `has the TCP port "80": choose from`},
		{cell.Workload{Ref: "deploy/shop", Container: "ap"}, `has no container "ap": it has proxy, app`},
		{cell.Workload{Ref: "deploy/shop", Service: "db"}, `no Service "db" that selects`},
		{cell.Workload{Ref: "svc/web"}, "selects the pods of deploy/canary, deploy/stable: name one"},
		{cell.Workload{Ref: "deploy/stable"}, `the port named "https", which no container`},
		{cell.Workload{Ref: "ds/queue"}, "svc/queue has no cluster IP"},
		{cell.Workload{Ref: "deploy/worker"}, "kubectl expose -n prod deploy/worker"},
		{cell.Workload{Ref: "deploy/db"}, "it has deploy/canary, deploy/shop, deploy/stable, deploy/worker, sts/db, ds/queue"},
		{cell.Workload{Ref: "deploy/shop", Namespace: "test"}, "name its namespace with -n"},
		{cell.Workload{Ref: "shop"}, "write it like deploy/shop"},
		{cell.Workload{Ref: "pod/shop"}, `cannot test a "pod"`},
	} {
		w, err := Resolve(t.Context(), client, "prod", c.want)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s through %s:%d to %s", w.Ref(), w.Service.Name, w.Port.Port, w.Container)
		}
		if !strings.Contains(got, c.got) {
			t.Errorf("%+v: got %q, want %q", c.want, got, c.got)
		}
	}

	for _, name := range []string{"queue", "svc/queue", "prod/queue"} {
		if w, err := ResolveDependency(t.Context(), client, "prod", name); err != nil || w.Ref() != "ds/queue" {
			t.Errorf("the dependency %s: got %v, %v", name, w, err)
		}
	}
}

func TestDiagnose(t *testing.T) {
	waiting := func(policy corev1.PullPolicy, reason, message string) *corev1.Pod {
		return &corev1.Pod{
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "shop:1", ImagePullPolicy: policy}}},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
				Name: "app", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
			}}},
		}
	}
	creating, crashed := waiting("", "ContainerCreating", ""), waiting("", "CrashLoopBackOff", "")
	crashed.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	killed := crashed.DeepCopy()
	killed.Spec.Containers[0].LivenessProbe, killed.Status.ContainerStatuses[0].RestartCount = &corev1.Probe{}, 2
	killed.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	claims := []corev1.PersistentVolumeClaim{{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("fast")}}}

	for _, c := range []struct {
		symptoms symptoms
		want     obstacle
	}{
		{symptoms{pod: waiting(corev1.PullAlways, "ImagePullBackOff", "")}, obstacle{"imagePullPolicy is Always", true}},
		{symptoms{pod: waiting(corev1.PullIfNotPresent, "ErrImagePull", "")}, obstacle{`run "kubectl lab load shop:1"`, true}},
		{symptoms{pod: waiting("", "CreateContainerConfigError", `secret "keys" not found`)}, obstacle{`secret "keys" not found: add it`, true}},
		{symptoms{pod: creating, warnings: map[string]string{"FailedMount": `secret "tls" not found`}}, obstacle{`secret "tls" not found: add it`, true}},
		{symptoms{pod: crashed, lastWords: "exec /app: exec format error", architecture: "arm64"}, obstacle{"--platform linux/arm64", true}},
		{symptoms{pod: crashed, lastWords: "no database"}, obstacle{`status 1 (Error), and its log ends "no database"`, false}},
		{symptoms{pod: killed, warnings: map[string]string{failedLiveness: "Liveness probe failed"}}, obstacle{"add a startupProbe", false}},
		{symptoms{pod: creating, claims: claims, classes: []string{"standard"}}, obstacle{`no storage class "fast"`, true}},
		{symptoms{pod: creating, claims: claims, classes: []string{"fast"}}, obstacle{"ContainerCreating", false}},
	} {
		if got := c.symptoms.diagnose(); !strings.Contains(got.why, c.want.why) || got.lasting != c.want.lasting {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}

func TestPreStopOfReadsAPlainSleep(t *testing.T) {
	for want, commands := range map[cell.Duration][][]string{
		5 * cell.Second:         {{"sleep", "5"}, {"/bin/sh", "-c", "/bin/sleep 5 && nginx -s quit"}, {"bash", "-ec", "touch /tmp/drain; sleep 5s"}},
		1500 * cell.Millisecond: {{"sleep", "1.5"}},
		0:                       {{"sh", "-c", "sleep $DELAY"}, {"echo", "sleep", "5"}},
		300 * cell.Second:       {{"sh", "-c", "sleep 5m"}, {"sh", "-c", "sleep 100; nginx -s quit; sleep 200"}},
	} {
		for _, command := range commands {
			container := corev1.Container{Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}}}
			if hook, got := PreStopOf(&container); hook != "exec" || got != want {
				t.Errorf("%q: got %s %s, want %s", command, hook, got, want)
			}
		}
	}
}

func TestBehindAnEntryAnyWorkloadWillDo(t *testing.T) {
	client := clusterOf(t,
		controllerYAML("Deployment", "coredns", "{app: dns}"),
		serviceYAML("kube-dns", "10.96.0.10", "{app: dns}",
			"{name: dns, port: 53, targetPort: 53, protocol: UDP}, {name: dns-tcp, port: 53, targetPort: 53}, {name: metrics, port: 9153, targetPort: 9153}"),
		controllerYAML("StatefulSet", "db", "{app: db}"), serviceYAML("db", "None", "{app: db}", "{port: 5432, targetPort: 5432}"),
		controllerYAML("DaemonSet", "stats", "{app: stats}"), serviceYAML("stats", "10.96.0.3", "{app: stats}", "{port: 8125, targetPort: 8125, protocol: UDP}"),
		controllerYAML("Deployment", "bare", "{app: bare}"),
		controllerYAML("Deployment", "two", "{app: two}"), serviceYAML("two", "None", "{app: two}", "{port: 1, targetPort: 1}, {port: 2, targetPort: 2}"),
	)
	for ref, want := range map[string]string{
		"deploy/coredns": "kube-dns dns-tcp 53", "sts/db": "db  5432", "ds/stats": "stats  8125", "deploy/bare": " http 8080",
		"deploy/two": "deploy/two has more than one port: choose from --service two --port 1, --service two --port 2",
	} {
		if _, err := Resolve(t.Context(), client, "prod", cell.Workload{Ref: ref}); err == nil {
			t.Errorf("the clients would dial %s", ref)
		}
		w, err := Resolve(t.Context(), client, "prod", cell.Workload{Ref: ref, Via: "svc/front"})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(w.Service.Name, " ", w.Port.Name, " ", w.Port.Port)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", ref, got, want)
		}
	}
}

func TestARolloutHasNotEndedWhileAnOldPodIsStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clusterOf(t,
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: prod}, spec: {selector: {matchLabels: {app: shop}}},
			  status: {replicas: 1, readyReplicas: 1, updatedReplicas: 1}}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: prod, labels: {app: shop}, deletionTimestamp: "2000-01-01T00:00:30Z"}}`)
		time.AfterFunc(8*time.Second, func() { _ = client.CoreV1().Pods("prod").Delete(t.Context(), "old", metav1.DeleteOptions{}) })
		began, said := time.Now(), ""
		shop := Controller{Kind: Deployment, Namespace: "prod", Name: "shop"}
		err := shop.AwaitStopped(wait.Narrated(t.Context(), func(text string) { said = text }), client, time.Minute)
		if took := time.Since(began); err != nil || took < 8*time.Second || !strings.Contains(said, "waiting up to 55s more: pod old of deploy/shop is still stopping") {
			t.Errorf("it took %s, said %q and gave %v", took, said, err)
		}
	})
}
