package phrase

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Fact is a sentence under a label.
type Fact struct{ Label, Text string }

// Tested says what a verdict covers: the fault, the entry, the requests and their rate, and the workloads.
func Tested(r *analysis.Result) []Fact {
	h := r.Header
	runs := words.Plural(r.Verdict.Counted, "run")
	if r.Verdict.Voided > 0 {
		runs += fmt.Sprintf(" (+%d void)", r.Verdict.Voided)
	}
	facts := []Fact{
		{"Tested", list(fault(h), runs, prefixed("cluster ", h.Cluster.Context), routedBy(h), suffixed(h.Cluster.Mesh, " mesh"))},
		{"Traffic", list(requests(h)+prefixed(" to ", entry(h)), rate(r), connections(h.Cell.Spec.Clients))},
	}
	if Own(h) {
		facts = append(facts, Fact{"Workloads", list(workloads(h)...)})
	}
	return facts
}

// fault names the fault and what it hit, as in "crash of deploy/api".
func fault(h *record.Header) string {
	spec, target := h.Cell.Spec, "the built-in server"
	if Own(h) {
		target = cmp.Or(h.Original(h.Subject), spec.Workload.Ref)
	}
	switch does := traits.Of(spec.Fault); {
	case does.RunsCommand():
		return "your command"
	case spec.Fault.WholeNode:
		target = "a whole node"
	case does.On != faults.Dependency:
	case Own(h) && spec.Workload.Dependency != "":
		target = spec.Workload.Dependency + ", which " + target + " calls"
	default:
		target += "'s dependency"
	}
	return spec.Fault.Kind + " of " + target
}

// list makes a sentence of the parts that are not empty.
func list(parts ...string) string {
	return words.Join(", ", parts...) + "."
}

func firstFew(names []string, most int) []string {
	if len(names) > most {
		return append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return names
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func suffixed(text, suffix string) string {
	if text == "" {
		return ""
	}
	return text + suffix
}

// routedBy names what picked the pods.
func routedBy(header *record.Header) string {
	switch clients := header.Cell.Spec.Clients; {
	case clients.DNS:
		return "round robin over DNS"
	case clients.Route != nil:
		return clients.Route.Kind() + " by the clients"
	}
	return header.Cluster.Dataplane
}

// entry is where the clients sent their requests.
func entry(h *record.Header) string {
	if !Own(h) {
		return ""
	}
	service, namespace := h.Subject.Service, h.Subject.Namespace
	if h.System != nil {
		namespace, service, _ = strings.Cut(h.System.Entry, "/")
	}
	if via := h.Cell.Spec.Workload.Via; via != "" {
		return via
	}
	return prefixed("svc/", service) + prefixed(" in ", namespace)
}

func requests(h *record.Header) string {
	c := h.Cell.Spec.Clients
	// A record holds only a digest of the query.
	path, _, _ := strings.Cut(c.Path, "?")
	what := string(c.Protocol)
	switch {
	case h.Mix != nil:
		var names []string
		for _, request := range h.Mix.Requests {
			names = append(names, strconv.Quote(request.Name))
		}
		what = fmt.Sprintf("%s of %s (%s)", words.Plural(len(names), "request"), c.Requests, strings.Join(firstFew(names, 6), ", "))
	case c.GRPCMethod != "":
		what = "gRPC " + c.GRPCMethod
	case c.Protocol == cell.HTTP1:
		what = cmp.Or(c.Method, "GET") + " " + path
	case c.Protocol == cell.H2C:
		what = cmp.Or(c.Method, "GET") + " " + path + " over HTTP/2"
	case c.Protocol.IsStream():
		what += " " + path
	}
	if c.TLS {
		what += " with TLS"
	}
	return what
}

func rate(r *analysis.Result) string {
	each := r.Header.Cell.Spec.Clients.Rate
	if len(r.Runs) == 0 || len(r.Runs[0].Opening.Clients) == 0 {
		return words.Decimal(each) + " a second from each client"
	}
	clients := len(r.Runs[0].Opening.Clients)
	return words.Decimal(each*float64(clients)) + " a second from " + words.Plural(clients, "client")
}

// connections says how each client connects.
func connections(c cell.Clients) string {
	if c.Kept() > 0 {
		return words.Plural(c.Kept(), "kept connection") + " each"
	}
	return "a connection for each request"
}
