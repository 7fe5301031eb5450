package predict

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

const (
	// watchDelay is assumed for a deletion to reach a client that watches the EndpointSlices.
	watchDelay seconds = 0.5
	// resolveGap is the least time between two resolutions of grpc-go's.
	resolveGap seconds = 30
	// usualDNSCache is assumed where the cluster's own is not known. Older releases of kubeadm set it.
	usualDNSCache seconds = 30
	// resolvedBefore is the most by which a run's resolution precedes its fault.
	resolvedBefore seconds = 5
)

// direct is the law of clients that pick pods for themselves.
func direct(c cell.Cell, facts Facts) cell.Prediction {
	s := newScene(c, facts)
	switch {
	case !s.does.Graceful:
		return measured("The laws of this fault describe kube-proxy, and these clients pick pods for themselves.")
	case s.server == nil:
		return Lossless(s.fault.Kind, 0)
	case s.clients.DNS:
		return resolving(s)
	}
	listens, how := s.listensFor()
	switch {
	case s.replicas == 1 && !s.does.Rolls():
		return window(upTo(0).after(cell.FromFault), nil, "The only replica leaves every pool at its deletion, and requests fail until its replacement is ready.")
	case listens >= watchDelay:
		return none("The pod listens for %s after its deletion, and each client drops it from its pool within %s, so no request fails.", how, watchDelay)
	}
	p := window(upTo(watchDelay).after(cell.FromIntake), upTo(watchDelay).after(cell.FromDeletion),
		"The pod listens for only %s after its deletion, and a client may keep it in its pool for %s, so requests in between can fail.", how, watchDelay)
	p.Each, p.Propagation = !s.does.DeletesTarget(), upTo(watchDelay).rounded()
	return p
}

// resolving follows a channel that knows the pods of one resolution, and calls those that are left.
func resolving(s scene) cell.Prediction {
	minReady, dnsCache := secondsOf(s.server.MinReady), usualDNSCache
	if s.DNSCache != nil {
		dnsCache = secondsOf(*s.DNSCache)
	}
	repeats := ""
	if dnsCache > 0 {
		repeats = fmt.Sprintf(", and DNS may repeat an answer for %s", dnsCache)
	}
	switch {
	case s.does.Rolls() && minReady >= resolveGap+dnsCache && s.replicas > 1:
		return none("A client can resolve again after %s%s. Each new pod is ready for %s before an old one goes, so a client always knows a pod that serves.",
			resolveGap, repeats, minReady)
	case s.does.Rolls() && minReady == 0 && s.settling() < resolveGap/2:
		p := window(upTo(resolveGap).after(cell.FromFault), band{resolveGap - resolvedBefore, resolveGap + dnsCache + grpcBaseDelay}.after(cell.FromFault),
			"The rollout replaces every pod that the clients know, and every call fails until they hear of a new one. They resolve again only %s after the last time%s.",
			resolveGap, repeats)
		p.Certain = true
		return p
	case s.does.DeletesTarget() && s.replicas > 1, s.does.ScalesIn():
		return none("The pod sends GOAWAY as it stops, and each client goes on with the other pods that it knows, so no call fails.")
	}
	return measured("Whether a client is left with no pod that it knows depends on how its resolutions fall among the deletions.")
}

// lostKeys predicts what a cache of one pool loses. It returns nil if it cannot.
func lostKeys(s scene) (*cell.Range, string) {
	rule := s.clients.Route
	switch {
	case rule == nil || len(rule.Pools()) > 1 || !rule.IsPool() && !rule.Members()[0].IsPool():
		return nil, "The law of lost keys covers a route over one pool."
	case s.Subject == nil:
		return nil, "The lost keys are predicted from the workload, once it is in a cluster."
	}
	pods, emptied := cmp.Or(s.Endpoints, s.replicas), 1
	switch {
	case s.does.Harm == faults.OpDelete, s.does.Kills():
	case s.does.ScalesIn():
		emptied = s.replicas - cmp.Or(s.fault.To, s.replicas-1)
	case s.does.Harm == faults.OpRoll:
		emptied = s.replicas
	default:
		return nil, "The law of lost keys covers the faults that empty a known number of pods."
	}
	keys := s.clients.KeyCount()
	switch {
	case emptied >= pods:
		return &cell.Range{Min: keys, Max: keys}, "Every pod starts empty, and nothing copies the keys to it, so all are lost."
	case rule.Replicated != nil:
		return &cell.Range{}, fmt.Sprintf("Each of the %d pods has every key, and %d of them keep theirs. A new pod starts empty, so reads from it miss.", pods, pods-emptied)
	}
	kept := float64(pods-emptied) / float64(pods)
	why := fmt.Sprintf("The fault empties %d of %d pods, each with its share of the %d keys", emptied, pods, keys)
	if renames := s.does.DeletesTarget() || s.does.Rolls(); renames && !strings.HasPrefix(s.Subject.Workload, "sts/") {
		kept *= kept
		why += ", and a replacement has a new name, so it takes its share of the other pods' keys too"
	}
	// The hash deals each key to a pod as chance would. This many deviations hold the count in 99.9% of deals.
	const deviations = 3.3
	mean, spread := float64(keys)*(1-kept), deviations*math.Sqrt(float64(keys)*kept*(1-kept))
	return &cell.Range{Min: max(0, int(math.Floor(mean-spread))), Max: min(keys, int(math.Ceil(mean+spread)))}, fmt.Sprintf("%s: about %.0f%% are lost.", why, 100*(1-kept))
}
