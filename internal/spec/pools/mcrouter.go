package pools

import (
	"encoding/json"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Mcrouter is a configuration of mcrouter, ready to encode as JSON.
type Mcrouter struct {
	Pools map[string]mcrouterPool `json:"pools"`
	Route *handle                 `json:"route"`
}

type mcrouterPool struct {
	Servers []string `json:"servers"`
}

// handle is a route handle. One with no Type stands for each server of its Pool.
type handle struct {
	Type string `json:"type"`
	Pool string `json:"pool,omitempty"`
	// A PoolRoute has its hashing under Hash, and a HashRoute beside its children.
	Hash *hashing `json:"hash,omitempty"`
	hashing
	Children   []*handle          `json:"children,omitempty"`
	Default    *handle            `json:"default_policy,omitempty"`
	Operations map[string]*handle `json:"operation_policies,omitempty"`
}

// hashing always names Rendezvous: the default, Ch3, goes by a server's place in the
// list, so a pod that leaves would move the keys of those behind it.
type hashing struct {
	Function string `json:"hash_func,omitempty"`
	// Tags has one for each server or child, which mcrouter requires.
	Tags []string `json:"tags,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (h *handle) MarshalJSON() ([]byte, error) {
	if h.Type == "" {
		return json.Marshal("Pool|" + h.Pool)
	}
	type plain handle
	return json.Marshal((*plain)(h))
}

// reads are mcrouter's names for the operations that one copy can answer. Every other goes to all.
var reads = []string{"get", "gets"}

// Mcrouter returns the rule over the view's pods.
func (v View) Mcrouter(rule *cell.Rule) Mcrouter {
	config := Mcrouter{Pools: map[string]mcrouterPool{}, Route: v.handleOf(rule)}
	for _, pool := range rule.Pools() {
		servers := []string{}
		for _, pod := range v[pool.Service] {
			servers = append(servers, pod.Address)
		}
		config.Pools[poolName(pool)] = mcrouterPool{servers}
	}
	return config
}

// poolName is NAMESPACE.NAME.
func poolName(pool *cell.Rule) string { return strings.ReplaceAll(pool.Service, "/", ".") }

func (v View) handleOf(rule *cell.Rule) *handle {
	hash := hashing{Function: "Rendezvous", Tags: []string{}}
	for _, m := range v.members(rule) {
		hash.Tags = append(hash.Tags, m.tag)
	}
	var children []*handle
	for _, inner := range rule.Members() {
		if inner.IsPool() {
			children = append(children, &handle{Pool: poolName(&inner)})
		} else {
			children = append(children, v.handleOf(&inner))
		}
	}
	switch {
	case rule.Replicated != nil:
		selector := &handle{Type: "OperationSelectorRoute", Default: &handle{Type: "AllSyncRoute", Children: children}, Operations: map[string]*handle{}}
		for _, read := range reads {
			selector.Operations[read] = &handle{Type: "LatestRoute", Children: children}
		}
		return selector
	case rule.IsPool() || len(children) == 1 && children[0].Type == "":
		return &handle{Type: "PoolRoute", Pool: poolName(rule.Pools()[0]), Hash: &hash}
	}
	return &handle{Type: "HashRoute", hashing: hash, Children: children}
}
