package record

import (
	"slices"
	"testing"
)

func TestReachedTellsNamesakesApart(t *testing.T) {
	to := func(namespace, workload string) Hop { return Hop{To: Party{Namespace: namespace, Workload: workload}} }
	system := System{Hops: []Hop{
		to("shop", "deploy/api"), to("data", "deploy/api"), to("data", "deploy/api"), to("data", "sts/db"), to("", ""),
		{To: Party{Namespace: "kube-system", Workload: "deploy/coredns"}, DNS: true},
	}}
	if got, want := system.Reached(), []string{"deploy/api", "deploy/api in data", "sts/db"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
