package lint

import (
	"errors"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
)

// clusterOf has the manifests in each of the namespaces.
func clusterOf(t *testing.T, manifests string, namespaces ...string) *fake.Clientset {
	t.Helper()
	var objects []runtime.Object
	for _, namespace := range namespaces {
		for _, document := range strings.Split(manifests, "---\n")[1:] {
			if strings.HasPrefix(document, "{") {
				document = "# YAML, not JSON\n" + document
			}
			object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
			if err != nil || meta.NewAccessor().SetNamespace(object, namespace) != nil {
				t.Fatal(err)
			}
			objects = append(objects, object)
		}
	}
	return fake.NewClientset(objects...)
}

func TestLiveWorkloadsAreChosenByAnyOfTheirNames(t *testing.T) {
	other := strings.ReplaceAll(second("image: 'redis:8'"), "app: shop", "app: other")
	client := clusterOf(t, edited(t, sleep, "", annotations, "annotations: {kubectl-lab/shutdown-timeout: 9s}")+other, "a", "b", "c")
	for _, ref := range []string{"deploy/shop", "Deployment.apps/shop", "svc/shop"} {
		report, err := CheckLive(t.Context(), client, []Target{{"a", ref}, {"b", ref}}, Options{})
		const finding = "0 stops-while-routed: preStop 0 s < propagation 1.7 s"
		if err != nil || report.Workloads != 2 || brief(report) != finding+"\n"+finding {
			t.Fatalf("%s: got %d workloads, %s, %v", ref, report.Workloads, brief(report), err)
		}
		if want := (Facts{Target: Target{"b", "deploy/shop"}, Shutdown: 9 * time.Second}); report.Facts[1] != want {
			t.Errorf("%s: got %+v", ref, report.Facts)
		}
	}
	for ref, want := range map[string]string{"shop.yaml": "use -f", "sts/shop": "there is no workload for sts/shop"} {
		if _, err := CheckLive(t.Context(), client, []Target{{"a", ref}}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", ref, err)
		}
	}
}

func TestAReaderWhoMayNotSeeBudgetsIsNotToldToAddOne(t *testing.T) {
	client := clusterOf(t, edited(t), "a")
	for _, notes := range []int{1, 0} {
		if report, err := CheckLive(t.Context(), client, []Target{{"a", "deploy/shop"}}, Options{}); err != nil || len(report.Notes) != notes {
			t.Errorf("got %v, %v, want %d notes", report.Notes, err, notes)
		}
		client.PrependReactor("list", "poddisruptionbudgets", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no"))
		})
	}
}
