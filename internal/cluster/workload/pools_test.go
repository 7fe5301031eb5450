package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/pools"
)

func sliceYAML(name, service, ports, endpoints string) string {
	return fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [%s], endpoints: [%s],
  metadata: {name: %s, namespace: prod, labels: {kubernetes.io/service-name: %s}}}`, ports, endpoints, name, service)
}

func TestARulesPoolsHaveEachPodOnItsOwnTargetPort(t *testing.T) {
	client := clusterOf(t,
		serviceYAML("cache", "None", "{app: cache}", "{name: data, port: 80, targetPort: data}, {name: metrics, port: 9150}"),
		sliceYAML("cache-1", "cache", "{name: data, port: 11211}, {name: metrics, port: 9150}",
			"{addresses: [10.0.0.1], targetRef: {kind: Pod, name: old}}, {addresses: [10.0.0.3], conditions: {ready: false}}"),
		sliceYAML("cache-2", "cache", "{name: data, port: 11212}", "{addresses: [10.0.0.2], targetRef: {kind: Pod, name: new}}"),
	)
	for _, c := range []struct {
		pools []cell.Rule
		want  string
	}{
		{[]cell.Rule{{Service: "cache", Port: "data"}}, "map[prod/cache:[{new 10.0.0.2:11212} {old 10.0.0.1:11211}]]"},
		{[]cell.Rule{{Service: "prod/cache", Port: "80"}}, "map[prod/cache:[{new 10.0.0.2:11212} {old 10.0.0.1:11211}]]"},
		{[]cell.Rule{{Service: "cache", Port: "metrics"}}, "map[prod/cache:[{old 10.0.0.1:9150}]]"},
		{[]cell.Rule{{Service: "cache"}}, "give its pool a port, from data, metrics"},
		{[]cell.Rule{{Service: "cache", Port: "81"}}, `no TCP port "81": choose from data, metrics`},
		{[]cell.Rule{{Service: "test/cache"}}, `namespace "test" has no Service "cache"`},
		{[]cell.Rule{{Service: "cache", Port: "80"}, {Service: "prod/cache", Port: "80"}}, "in the rule twice"},
		{[]cell.Rule{{}}, "names no Service"},
	} {
		var view pools.View
		found, err := ResolveRule(t.Context(), client, "prod", &cell.Rule{Sharded: c.pools}, nil)
		if err == nil {
			view, err = ReadPools(t.Context(), client, found.Pools)
		}
		if got := fmt.Sprint(view, err); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.pools, got, c.want)
		}
	}
}

func TestClientsThatPickPodsTakeAHeadlessService(t *testing.T) {
	client := clusterOf(t,
		controllerYAML("StatefulSet", "db", "{app: db}"),
		serviceYAML("db", "10.96.0.1", "{app: db}", "{port: 80, targetPort: http}"),
		serviceYAML("db-pods", "None", "{app: db}", "{port: 8080, targetPort: http}"),
		serviceYAML("other", "None", "{app: other}", "{port: 80}"),
	)
	for want, clients := range map[string]cell.Clients{
		"through db ":                       {},
		"through db-pods ":                  {DNS: true},
		"db-pods ":                          {Route: &cell.Rule{Sharded: []cell.Rule{{Service: "other"}, {Service: "db-pods"}}}},
		"no pool of the route has the pods": {Route: &cell.Rule{Service: "other"}},
	} {
		w, err := ResolveFor(t.Context(), client, "prod", cell.Workload{Ref: "sts/db"}, clients)
		got := fmt.Sprint(err)
		if err == nil {
			got = "through " + w.Service.Name + " "
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
