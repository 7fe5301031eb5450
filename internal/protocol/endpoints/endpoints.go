// Package endpoints reads EndpointSlices and the owners of pods, in the same way for the watcher, the clients and the plugin.
package endpoints

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Of reads the endpoints that serve one port. Pods that give a named port
// different numbers lie in different slices.
func Of(slice *discoveryv1.EndpointSlice, portName string) []lines.Endpoint {
	i := slices.IndexFunc(slice.Ports, func(port discoveryv1.EndpointPort) bool { return ptr.Deref(port.Name, "") == portName })
	if i < 0 || slice.AddressType != discoveryv1.AddressTypeIPv4 {
		return nil
	}
	var endpoints []lines.Endpoint
	for _, from := range slice.Endpoints {
		if len(from.Addresses) == 0 {
			continue
		}
		endpoint := lines.Endpoint{
			IP: from.Addresses[0], Port: int(ptr.Deref(slice.Ports[i].Port, 0)), Node: ptr.Deref(from.NodeName, ""),
			// The API says to read an absent condition so.
			Ready:       ptr.Deref(from.Conditions.Ready, true),
			Serving:     ptr.Deref(from.Conditions.Serving, true),
			Terminating: ptr.Deref(from.Conditions.Terminating, false),
		}
		if from.TargetRef != nil {
			endpoint.Pod = from.TargetRef.Name
		}
		endpoints = append(endpoints, endpoint)
	}
	return endpoints
}

// Merge lists each address once. While an endpoint moves between slices it is in both, and the ready copy counts.
func Merge(bySlice map[string][]lines.Endpoint) []lines.Endpoint {
	all := []lines.Endpoint{}
	for _, endpoints := range bySlice {
		all = append(all, endpoints...)
	}
	unready := func(e lines.Endpoint) int {
		if e.Ready {
			return 0
		}
		return 1
	}
	slices.SortFunc(all, func(a, b lines.Endpoint) int {
		return cmp.Or(cmp.Compare(a.IP, b.IP), cmp.Compare(a.Port, b.Port), cmp.Compare(unready(a), unready(b)))
	})
	return slices.CompactFunc(all, func(a, b lines.Endpoint) bool { return a.IP == b.IP && a.Port == b.Port })
}
