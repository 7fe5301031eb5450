package proxies

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// FollowHosts emits a sidecar's healthy hosts for a port of the Service NAME.NAMESPACE, until ctx ends.
func (p *Proxy) FollowHosts(ctx context.Context, service string, port uint16) {
	// The name goes on with the cluster's domain. The empty part is the subset, so it has every host.
	cluster := fmt.Sprintf("outbound|%d||%s.svc.", port, service)
	read := func() ([]string, error) {
		reply, err := p.get(ctx, "/clusters")
		if err != nil {
			return nil, err
		}
		return healthyHosts(string(reply), cluster)
	}
	poll(ctx, p, string(wire.TapHosts), read, slices.Equal, func(hosts []string, at float64, prev *float64) {
		p.emit(&lines.Hosts{Pod: p.pod, Rules: lines.Rules{Head: lines.Head{T: at}, Node: p.node, Backends: hosts, Prev: prev}})
	})
}

// healthyHosts reads lines of the form CLUSTER::HOST::health_flags::FLAGS. A cluster with no hosts still has other lines.
func healthyHosts(reply, cluster string) ([]string, error) {
	if !strings.HasSuffix(reply, "\n") {
		return nil, errors.New("the sidecar's list of clusters does not end with a whole line")
	}
	hosts, found := []string{}, false
	for line := range strings.Lines(reply) {
		name, rest, _ := strings.Cut(line, "::")
		if !strings.HasPrefix(name, cluster) {
			continue
		}
		found = true
		host, flags, isHealth := strings.Cut(rest, "::health_flags::")
		if !isHealth {
			continue
		}
		address := addressOf(host)
		if address == "" {
			return nil, fmt.Errorf("the sidecar has a host with the address %.80q", host)
		}
		if flags == "healthy\n" {
			hosts = append(hosts, address)
		}
	}
	if !found {
		return nil, fmt.Errorf("the sidecar has no cluster %s*: istiod has yet to send it, or a Sidecar or exportTo hides the Service", cluster)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

// addressOf returns ip:port, or nothing. A host behind a tunnel is envoy://LISTENER/ip:port.
func addressOf(host string) string {
	address, err := netip.ParseAddrPort(host[strings.LastIndex(host, "/")+1:])
	if err != nil || address.Addr().Zone() != "" {
		return ""
	}
	return address.String()
}

// updatesStat counts updates in place too, which is how a policy changes a listener.
const updatesStat = "listener_manager.listener_modified"

// FollowListeners emits a sidecar's count of listener updates, until ctx ends.
func (p *Proxy) FollowListeners(ctx context.Context) {
	read := func() (uint64, error) {
		reply, err := p.get(ctx, "/stats?filter="+updatesStat)
		if err != nil {
			return 0, err
		}
		return listenerUpdates(string(reply))
	}
	poll(ctx, p, string(wire.TapListeners), read, func(a, b uint64) bool { return a == b }, func(count uint64, at float64, prev *float64) {
		p.emit(&lines.ListenerUpdates{Head: lines.Head{T: at}, Pod: p.pod, Node: p.node, Prev: prev, Count: float64(count)})
	})
}

func listenerUpdates(reply string) (uint64, error) {
	for line := range strings.Lines(reply) {
		if value, is := strings.CutPrefix(line, updatesStat+": "); is {
			if count, err := strconv.ParseUint(strings.TrimSuffix(value, "\n"), 10, 53); err == nil {
				return count, nil
			}
		}
	}
	return 0, errors.New("the sidecar's statistics have no count " + updatesStat)
}
