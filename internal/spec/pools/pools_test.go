package pools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func pool(service string) cell.Rule { return cell.Rule{Service: "shop/" + service} }

func sharded(members ...cell.Rule) cell.Rule { return cell.Rule{Sharded: members} }

func replicated(members ...cell.Rule) cell.Rule { return cell.Rule{Replicated: members} }

func podsOf(service string, count int) (pods []Pod) {
	for i := range count {
		pods = append(pods, Pod{fmt.Sprint(service, "-", i), fmt.Sprintf("10.0.%d.%d:%d", service[0], i, 11211+i)})
	}
	return pods
}

func TestAPoolHasTheReadyPodsEachOnItsOwnPort(t *testing.T) {
	got := Ready([]lines.Endpoint{
		{Pod: "b", IP: "10.0.0.2", Port: 9000, Ready: true}, {Pod: "c", IP: "10.0.0.3", Port: 80},
		{Pod: "a", IP: "fd00::1", Port: 8000, Ready: true}, {IP: "192.0.2.1", Port: 80, Ready: true},
	})
	if want := []Pod{{"192.0.2.1:80", "192.0.2.1:80"}, {"a", "[fd00::1]:8000"}, {"b", "10.0.0.2:9000"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPodThatLeavesMovesOnlyItsOwnKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rule, pods := sharded(pool("a")), podsOf("a", rapid.IntRange(2, 12).Draw(t, "pods"))
		gone := rapid.SampledFrom(pods).Draw(t, "gone")
		// The others come back in another order and at other addresses, as those of a StatefulSet may.
		left := slices.DeleteFunc(rapid.Permutation(pods).Draw(t, "order"), func(p Pod) bool { return p == gone })
		for i := range left {
			left[i].Address = fmt.Sprint("moved:", i)
		}
		for n := range 200 {
			before, after := View{"shop/a": pods}.Owners(&rule, Key(n)), View{"shop/a": left}.Owners(&rule, Key(n))
			if len(before) != 1 || len(after) != 1 || before[0] != gone && after[0].Name != before[0].Name {
				t.Fatalf("%s went from %v to %v", Key(n), before, after)
			}
		}
	})
}

func TestEachPodsShareOfTheWritesAndTheReads(t *testing.T) {
	view := View{"shop/a": podsOf("a", 3), "shop/b": podsOf("b", 1), "shop/c": podsOf("c", 2)}
	for name, c := range map[string]struct {
		rule          cell.Rule
		writes, reads string // in twelfths, by pod
	}{
		"a pool alone":        {pool("a"), "a-0:4 a-1:4 a-2:4", "a-0:4 a-1:4 a-2:4"},
		"shards of two pools": {sharded(pool("a"), pool("b")), "a-0:3 a-1:3 a-2:3 b-0:3", "a-0:3 a-1:3 a-2:3 b-0:3"},
		"copies":              {replicated(pool("a")), "a-0:12 a-1:12 a-2:12", "a-0:4 a-1:4 a-2:4"},
		"copies of shards":    {replicated(sharded(pool("a")), sharded(pool("c"))), "a-0:4 a-1:4 a-2:4 c-0:6 c-1:6", "a-0:2 a-1:2 a-2:2 c-0:3 c-1:3"},
		"shards of copies":    {sharded(replicated(pool("a")), replicated(pool("c"))), "a-0:6 a-1:6 a-2:6 c-0:6 c-1:6", "a-0:2 a-1:2 a-2:2 c-0:3 c-1:3"},
		"one copy is empty":   {replicated(sharded(pool("none")), pool("b")), "b-0:12", "b-0:12"},
	} {
		const keys = 6000
		writes, reads := map[Pod]int{}, map[Pod]int{}
		for n := range keys {
			owners := view.Owners(&c.rule, Key(n))
			reads[Reads(owners, Key(n), "client")]++
			for _, pod := range owners {
				writes[pod]++
			}
		}
		twelfths := func(counts map[Pod]int) string {
			var words []string
			for _, pod := range view.Pods() {
				if counts[pod] > 0 {
					words = append(words, fmt.Sprintf("%s:%.0f", pod.Name, 12*float64(counts[pod])/keys))
				}
			}
			return strings.Join(words, " ")
		}
		if twelfths(writes) != c.writes || twelfths(reads) != c.reads {
			t.Errorf("%s: writes %s, reads %s; want %s and %s", name, twelfths(writes), twelfths(reads), c.writes, c.reads)
		}
	}
	if owners := view.Owners(new(sharded(pool("none"))), "key"); owners != nil {
		t.Errorf("an empty pool has the owners %v", owners)
	}
}

func TestMcrouter(t *testing.T) {
	view := View{"shop/a": podsOf("a", 2), "shop/b": podsOf("b", 1)}
	const a = `{"type":"PoolRoute","pool":"shop.a","hash":{"hash_func":"Rendezvous","tags":["a-0","a-1"]}}`
	copies := func(children string) string {
		latest := `{"type":"LatestRoute","children":[` + children + `]}`
		return `{"type":"OperationSelectorRoute","default_policy":{"type":"AllSyncRoute","children":[` + children + `]},` +
			`"operation_policies":{"get":` + latest + `,"gets":` + latest + `}}`
	}
	for want, rule := range map[string]cell.Rule{
		a:                            sharded(pool("a")),
		copies(`"Pool|shop.a"`):      replicated(pool("a")),
		copies(a + `,"Pool|shop.b"`): replicated(sharded(pool("a")), pool("b")),
		// A pool stands for its servers, and mcrouter wants a tag for each child.
		`{"type":"HashRoute","hash_func":"Rendezvous","tags":["a-0","a-1","shop/b"],"children":["Pool|shop.a",` + copies(`"Pool|shop.b"`) + `]}`: sharded(pool("a"), replicated(pool("b"))),
	} {
		got, err := json.Marshal(view.Mcrouter(&rule).Route)
		if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	got, _ := json.Marshal(view.Mcrouter(new(sharded(pool("a"), pool("none")))).Pools)
	if want := `{"shop.a":{"servers":["10.0.97.0:11211","10.0.97.1:11212"]},"shop.none":{"servers":[]}}`; string(got) != want {
		t.Errorf("the pools are %s, want %s", got, want)
	}
}

func TestTheTreeKeepsAPodsNameAsText(t *testing.T) {
	var out strings.Builder
	view := View{"shop/a": {{"a\x1b[2J", "10.0.0.1:1"}}, "shop/b": podsOf("b", 2)}
	if err := view.Tree(&out, new(replicated(pool("a"), sharded(pool("b"))))); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	if strings.Contains(got, "\x1b") || !strings.HasSuffix(got, "10.0.0.1:1 100% sharded svc/shop/b b-0 10.0.98.0:11211 51% b-1 10.0.98.1:11212 49%") {
		t.Errorf("got\n%s", &out)
	}
}
