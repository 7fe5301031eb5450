package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// subnets are a cluster's own address ranges.
type subnets struct{ pods, services netip.Prefix }

// pickSubnets avoids the engine's networks: a pod could not reach a container whose
// address looked like a pod's or a Service's. It prefers kind's defaults.
func pickSubnets(taken []netip.Prefix) (subnets, error) {
	pods, podsFound := firstFree(taken, [2]byte{10, 244}, [2]byte{100, 80})
	services, servicesFound := firstFree(taken, [2]byte{10, 96}, [2]byte{100, 96})
	if !podsFound || !servicesFound {
		return subnets{}, errors.New("the engine's networks leave no free subnet in 10.0.0.0/8 or 100.64.0.0/10: remove those that you do not use")
	}
	return subnets{pods, services}, nil
}

// firstFree tries eight /16 networks from each start.
func firstFree(taken []netip.Prefix, starts ...[2]byte) (netip.Prefix, bool) {
	for _, start := range starts {
		for i := range byte(8) {
			candidate := netip.PrefixFrom(netip.AddrFrom4([4]byte{start[0], start[1] + i}), 16)
			if !slices.ContainsFunc(taken, candidate.Overlaps) {
				return candidate, true
			}
		}
	}
	return netip.Prefix{}, false
}

// networks returns the subnets of all the engine's networks.
func (e Engine) networks(ctx context.Context) ([]netip.Prefix, error) {
	out, err := e.output(ctx, "network", "ls", "--quiet")
	if ids := strings.Fields(string(out)); err == nil && len(ids) > 0 {
		if out, err = e.output(ctx, append([]string{"network", "inspect"}, ids...)...); err == nil {
			return parseNetworks(out)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("list %s's networks: %w", e, err)
	}
	return nil, nil
}

// parseNetworks reads Docker's or Podman's "network inspect".
func parseNetworks(out []byte) ([]netip.Prefix, error) {
	type entry struct{ Subnet netip.Prefix }
	var networks []struct {
		IPAM    struct{ Config []entry } // Docker
		Subnets []entry                  // Podman
	}
	if err := json.Unmarshal(out, &networks); err != nil {
		return nil, fmt.Errorf("read the engine's networks: %w", err)
	}
	var taken []netip.Prefix
	for _, network := range networks {
		for _, entry := range slices.Concat(network.IPAM.Config, network.Subnets) {
			taken = append(taken, entry.Subnet)
		}
	}
	return taken, nil
}
