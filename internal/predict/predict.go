package predict

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/traits"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// Facts is what the laws need to know beyond the cell. Where one is zero, the
// cell's own cluster settings stand in, and then those of a default cluster.
type Facts struct {
	Dataplane     string
	MinSyncPeriod cell.Duration
	Nodes         int
	// Kubernetes is the API server's version, such as v1.34.3.
	Kubernetes string
	// DNSCache is how long the cluster's DNS may repeat an answer, or nil if that is not known.
	DNSCache *cell.Duration
	// Calibration is nil on a cluster that has not been calibrated.
	Calibration *Calibration
	// Subject describes the workload. The laws of the built-in server can do without it.
	Subject *record.Subject
	Mesh    Mesh
	// Endpoints counts the ready pods behind its Service, which may be more than its own.
	Endpoints int
}

// Derive returns the cell's own prediction if it states one, and otherwise what the laws predict.
func Derive(c cell.Cell, facts Facts) cell.Prediction {
	if c.Spec.Expect != nil {
		return complete(*c.Spec.Expect, c, facts)
	}
	return complete(Around(c, ofRequests(c, facts)), c, facts)
}

// Around puts a claim about the requests into the claim that a cell with a load or a cache makes. Derive completes that.
func Around(c cell.Cell, requests cell.Prediction) cell.Prediction {
	outer := cell.Prediction{Failures: &requests}
	switch {
	case c.Spec.Autoscales():
		outer.Kind = cell.Scales
	case c.Spec.Clients.Protocol.Traits().Cache && !c.Spec.Calibrates:
		outer.Kind = cell.Keys
	default:
		return requests
	}
	switch requests.Kind {
	case cell.None, cell.Window:
	case cell.Measured:
		outer.Failures = nil
	default:
		return requests
	}
	return outer
}

// complete fills in the counts or the keys that a prediction leaves to the laws.
// Where they have nothing to say, only its claim about the requests is left.
func complete(p cell.Prediction, c cell.Cell, facts Facts) cell.Prediction {
	var why string
	switch {
	case p.Kind == cell.Scales && len(p.Counts) == 0:
		p.Counts, why = scaling(c, facts)
	case p.Kind == cell.Keys && p.Lost == nil:
		p.Lost, why = lostKeys(newScene(c, facts))
	default:
		return p
	}
	switch {
	case p.Counts != nil || p.Lost != nil:
		p.Why = cmp.Or(p.Why, why)
	case p.Failures != nil:
		p = *p.Failures
		p.Why = strings.TrimSpace(p.Why + " " + why)
	default:
		return measured("%s", why)
	}
	return p
}

// ofRequests is what the laws predict of the requests.
func ofRequests(c cell.Cell, facts Facts) cell.Prediction {
	law, known := lawOf(c, facts)
	graceful := c.Spec.Traits().Graceful
	switch {
	case c.Spec.Autoscales() && c.Spec.Server == nil:
		return Lossless(c.Spec.Fault.Kind, 0)
	case c.Spec.Autoscales():
		return scalingRequests(newScene(c, facts))
	case c.Spec.Clients.Direct() && !c.Spec.Calibrates:
		return direct(c, facts)
	case c.Spec.Calibrates && facts.Mesh.complete(c.Spec).Mode != "":
		return measured("This cell measures how long a change takes to reach the mesh's proxies.")
	case c.Spec.Calibrates:
		return measured("This cell measures how long a deletion takes to reach each node's rules.")
	case !known && !graceful:
		return measured("No law covers the fault %q.", c.Spec.Fault.Kind)
	case known && c.Spec.Server != nil:
		return law.predict(newScene(c, facts))
	case graceful:
		return Lossless(c.Spec.Fault.Kind, 0)
	case c.Spec.Workload != nil && c.Spec.Workload.Via != "":
		return measured("The laws describe kube-proxy, and these clients' proxy routes by its own rules.")
	case c.Spec.Clients.Protocol.IsStream() || facts.Subject != nil && facts.Subject.Streams:
		return measured("The laws describe requests, and an open stream sends none.")
	case law.anyWorkload && facts.Subject != nil:
		return law.predict(newScene(c, facts))
	}
	return measured("What this fault does depends on the workload's own code, which no manifest shows.")
}

// Lossless returns what `kubectl lab fault` expects of a graceful fault: that at most maxFailures requests fail.
func Lossless(kind string, maxFailures int) cell.Prediction {
	switch does := traits.Of(faults.Spec{Kind: kind}); {
	case does.RunsCommand():
		kind = "deploy"
	case does.Autoscales():
		kind = "change of the replica count"
	}
	if maxFailures == 0 {
		return none("A %s is routine, so no request should fail.", kind)
	}
	p := none("At most %s may fail, over all counted runs.", words.Plural(maxFailures, "request"))
	p.MaxFailures = maxFailures
	return p
}

func none(why string, args ...any) cell.Prediction {
	return cell.Prediction{Kind: cell.None, Why: fmt.Sprintf(why, args...)}
}

func measured(why string, args ...any) cell.Prediction {
	return cell.Prediction{Kind: cell.Measured, Why: fmt.Sprintf(why, args...)}
}

// window allows failures between two edges. A nil end leaves it open.
func window(start, end *cell.Edge, why string, args ...any) cell.Prediction {
	return cell.Prediction{Kind: cell.Window, Start: start, End: end, Why: fmt.Sprintf(why, args...)}
}

// within makes a claim of a kind that has a band, with a second claim about the failed requests.
func within(kind cell.PredictionKind, b band, failures *cell.Prediction, why string, args ...any) cell.Prediction {
	return cell.Prediction{Kind: kind, Band: b.rounded(), Failures: failures, Why: fmt.Sprintf(why, args...)}
}

func stays(failures cell.Prediction, why string, args ...any) cell.Prediction {
	return cell.Prediction{Kind: cell.Stays, Failures: &failures, Why: fmt.Sprintf(why, args...)}
}
