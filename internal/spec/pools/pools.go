// Package pools routes keys to pods by a rule, as a client that picks pods for itself does. It is pure.
package pools

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Pod is a ready endpoint. One with no pod behind it goes by its address.
type Pod struct{ Name, Address string }

// View holds the pods of each pool, by the Service as its rule names it.
type View map[string][]Pod

// Ready returns the pool that a Service's endpoints make, in order of the names.
func Ready(endpoints []lines.Endpoint) []Pod {
	var pods []Pod
	for _, endpoint := range endpoints {
		if endpoint.Ready {
			address := net.JoinHostPort(endpoint.IP, strconv.Itoa(endpoint.Port))
			pods = append(pods, Pod{cmp.Or(endpoint.Pod, address), address})
		}
	}
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address)) })
	return pods
}

// Pods returns those of every pool.
func (v View) Pods() []Pod {
	var all []Pod
	for _, service := range slices.Sorted(maps.Keys(v)) {
		all = append(all, v[service]...)
	}
	return all
}

// member is one of the things that a rule chooses from: a pod, or another rule.
type member struct {
	// tag stands for it in the hash. It does not change when pods come and go.
	tag  string
	pod  Pod
	rule *cell.Rule
}

// members spells out each pool as its pods. A pool that stands alone is its own member.
func (v View) members(rule *cell.Rule) []member {
	written := rule.Members()
	if rule.IsPool() {
		written = []cell.Rule{*rule}
	}
	var all []member
	for i := range written {
		if inner := &written[i]; !inner.IsPool() {
			all = append(all, member{tag: tagOf(inner), rule: inner})
			continue
		}
		for _, pod := range v[written[i].Service] {
			all = append(all, member{tag: pod.Name, pod: pod})
		}
	}
	return all
}

func tagOf(rule *cell.Rule) string {
	var services []string
	for _, pool := range rule.Pools() {
		services = append(services, pool.Service)
	}
	slices.Sort(services)
	return strings.Join(services, "+")
}

// Owners returns the pods that a write of the key goes to.
func (v View) Owners(rule *cell.Rule, key string) []Pod {
	members := v.members(rule)
	if rule.Replicated == nil && len(members) > 0 {
		members = []member{highest(members, key, func(m member) string { return m.tag })}
	}
	var owners []Pod
	for _, m := range members {
		if m.rule != nil {
			owners = append(owners, v.Owners(m.rule, key)...)
		} else {
			owners = append(owners, m.pod)
		}
	}
	return owners
}

// Reads returns the one of a key's owners from which a client reads it. There must be one.
func Reads(owners []Pod, key, client string) Pod {
	return highest(owners, key+"\x00"+client, func(p Pod) string { return p.Name })
}

// highest is rendezvous hashing: a choice that goes away moves only the keys that it had.
func highest[T any](choices []T, key string, tag func(T) string) T {
	best, bestScore := choices[0], uint64(0)
	for _, choice := range choices {
		if score := xxhash.Sum64String(tag(choice) + "\x00" + key); score > bestScore {
			best, bestScore = choice, score
		}
	}
	return best
}

// Key returns key number n. The names are fixed, so that a key's place is the same in every run.
func Key(n int) string { return "kubectl-lab:" + strconv.Itoa(n) }
