package explain_test

import (
	"fmt"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// tiers makes up a run of a system: the clients call deploy/shop (pods a and b), which calls deploy/api
// (api-1, api-2 and later api-3), which calls sts/db (db-0). All may ask deploy/coredns (dns-1).
type tiers struct{ *stage }

var tierIPs = map[string]string{
	"a": podIPs["a"], "b": podIPs["b"], "api-1": "10.0.3.1", "api-2": "10.0.3.2", "api-3": "10.0.3.3", "db-0": "10.0.4.1", "dns-1": "10.0.5.1",
	"api": "10.96.0.3", "db": "10.96.0.4", "dns": "10.96.0.10",
}

func tierOf(pod string) string { return strings.Split(pod, "-")[0] }

func newTiers(fault string) tiers {
	s := tiers{newStage(fault)}
	s.header.Subject.ClusterIP, s.header.Subject.Port = "10.96.0.2", 8080
	system := &record.System{Entry: "default/shop", Workloads: []record.Subject{s.header.Subject}}
	from := record.Party{Namespace: "default", Workload: "deploy/shop"}
	for _, tier := range []struct {
		name, ref string
		replicas  int
	}{{"api", "deploy/api", 2}, {"db", "sts/db", 1}, {"dns", "deploy/coredns", 1}} {
		system.Workloads = append(system.Workloads, record.Subject{
			Namespace: "default", Workload: tier.ref, Service: tier.name, ClusterIP: tierIPs[tier.name], Port: 8080, Selector: map[string]string{"app": tier.name},
			Replicas: tier.replicas, Grace: 30 * cell.Second, Container: "app", Containers: []record.Container{{Name: "app"}},
		})
		system.Services = append(system.Services, record.Service{Namespace: "default", Name: tier.name, ClusterIP: tierIPs[tier.name], Port: 8080, DNS: tier.name == "dns"})
		to := record.Party{Namespace: "default", Workload: tier.ref}
		system.Hops, from = append(system.Hops, record.Hop{From: from, To: to, Port: 8080, Service: "default/" + tier.name, DNS: tier.name == "dns"}), to
	}
	s.header.System = system
	for _, name := range []string{"api-1", "api-2", "db-0", "dns-1"} {
		s.status(-9000, name, "ADDED", true, false).listens(-8000, name, 8080, true)
	}
	return s.serves(-7000, "api", "api-1 api-2").serves(-7000, "db", "db-0").serves(-7000, "dns", "dns-1")
}

func (s tiers) settings(tier string) *record.Subject {
	for i, w := range s.header.System.Workloads {
		if w.Service == tier {
			return &s.header.System.Workloads[i]
		}
	}
	panic(tier)
}

func (s tiers) with(tier string, change func(*record.Subject)) tiers {
	change(s.settings(tier))
	return s
}

// headless has deploy/shop dial the pods of deploy/api themselves.
func (s tiers) headless() tiers {
	s.header.System.Hops[0].Direct = true
	return s
}

// tunnelled has an ambient mesh carry the calls of deploy/shop to deploy/api.
func (s tiers) tunnelled() tiers {
	s.header.Cluster.Mesh, s.header.System.Hops[0].Port = "ambient", history.TunnelPort
	return s.headless()
}

// resets has a pod's app port reset a connection from pod a, whose request then gets a 502.
func (s tiers) resets(t float64, name string) tiers {
	s.add(&lines.Segment{Head: at(t), What: "reset-sent", Pod: name, Local: tierIPs[name] + ":8080", Remote: tierIPs["a"] + ":40000"}).fresh(t-1, "a", taking(3, gets502))
	return s
}

func (s tiers) status(t float64, name, change string, ready, deleting bool) tiers {
	s.add(&lines.Pod{
		Head: at(t), Type: change, Name: name, UID: name, IP: tierIPs[name], Node: "two", Ready: ready, Deleting: deleting,
		Labels: map[string]string{"app": tierOf(name)}, Owner: s.settings(tierOf(name)).Workload,
	})
	return s
}

// serves changes a tier's EndpointSlice, which the nodes follow after 600 ms.
func (s tiers) serves(t float64, tier, pods string) tiers {
	slice, backends := &lines.Slice{Head: at(t), Service: tier}, []string(nil)
	for _, name := range strings.Fields(pods) {
		slice.Endpoints = append(slice.Endpoints, lines.Endpoint{IP: tierIPs[name], Port: 8080, Ready: true, Serving: true, Pod: name})
		backends = append(backends, tierIPs[name]+":8080")
	}
	s.add(slice)
	for _, node := range []string{"two", "three"} {
		s.add(&lines.Routes{Rules: lines.Rules{Head: at(t + 600), Prev: new(t + 600), Node: node, Backends: backends}, Service: tierIPs[tier] + ":8080"})
	}
	return s
}

// removes deletes a pod at 0 ms, which exits at its stop signal and leaves the rest.
func (s tiers) removes(name string, signalled float64, rest string) tiers {
	process := lines.Process{Pod: name, Container: "app"}
	s.status(0, name, "MODIFIED", true, true).serves(10, tierOf(name), rest).
		add(&lines.Signal{Head: at(signalled), Process: process, Signal: "SIGTERM"}, &lines.Exit{Head: at(signalled + 3), Process: process}).closes(signalled+2, name)
	return s
}

// adds makes api-3 at 100 ms. It listens at 500, and is ready at 1000.
func (s tiers) adds(serving string) tiers {
	s.status(100, "api-3", "ADDED", false, false).status(1000, "api-3", "MODIFIED", true, false).serves(1005, "api", serving).listens(500, "api-3", 8080, true)
	return s
}

// calls adds a call to a pod or, by its name, to a Service that had none.
func (s tiers) calls(t, duration float64, from, to string, outcome lines.Outcome, changes ...func(*lines.Call)) tiers {
	call := &lines.Call{Head: at(t), Duration: duration, Outcome: outcome, Taken: outcome == lines.Abandoned, Lookup: tierOf(to) == "dns"}
	call.From, call.To = fmt.Sprint(tierIPs[from], ":", 30000+len(s.run.Lines)%30000), tierIPs[tierOf(to)]+":8080"
	if tierOf(to) != to {
		call.Backend = tierIPs[to] + ":8080"
	}
	if s.header.System.Hops[0].Direct && tierOf(to) == "api" {
		call.To, call.Backend = call.Backend, ""
	}
	for _, change := range changes {
		change(call)
	}
	s.add(call)
	return s
}

func reused(call *lines.Call) { call.Reused = true }

// passes sends a request that pod a passes on, 0.2 ms later, to a pod of deploy/api.
func (s tiers) passes(t float64, to string, outcome lines.Outcome, end ending, changes ...func(*lines.Call)) tiers {
	s.calls(t+0.2, end.after-0.4, "a", to, outcome, changes...).fresh(t, "a", end)
	return s
}

func taking(after float64, end ending) ending {
	end.after = after
	return end
}
