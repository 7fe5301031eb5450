package cell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var plainOutcome = regexp.MustCompile(`^(refused|reset|timeout|unreachable|truncated|wrong-body|open|denied|error|503|status-[1-9]\d\d|close-\d{4})$`)

// grpcFailures are gRPC's statuses but OK, as grpc-go names them.
var grpcFailures = strings.Fields(`Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists PermissionDenied
	ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable DataLoss Unauthenticated`)

// asWritten returns an outcome as the clients write it, or "" if they write nothing of the kind.
func asWritten(outcome lines.Outcome) lines.Outcome {
	if code, is := strings.CutPrefix(string(outcome), "grpc-"); is {
		// gRPC's own list has CANCELLED and DEADLINE_EXCEEDED.
		code = strings.NewReplacer("_", "", "cancelled", "canceled").Replace(strings.ToLower(code))
		switch i := slices.IndexFunc(grpcFailures, func(name string) bool { return strings.EqualFold(name, code) }); {
		case i < 0:
			return ""
		case grpcFailures[i] == "PermissionDenied":
			return lines.Denied
		default:
			return lines.Outcome("grpc-" + grpcFailures[i])
		}
	}
	switch {
	case outcome == "status-503":
		return "503"
	case plainOutcome.MatchString(string(outcome)):
		return outcome
	}
	return ""
}

func validateOutcome(f field, outcome lines.Outcome) {
	switch {
	case asWritten(outcome) != "":
	case strings.HasPrefix(string(outcome), "grpc-"):
		f.wrong("%q is not a way to fail, so no request would match it: after grpc- write one of %s", outcome, strings.Join(grpcFailures, ", "))
	default:
		f.wrong("%q is not a way to fail: use refused, reset, timeout, unreachable, truncated, wrong-body, open, error, denied, status-NNN, close-NNNN or grpc-Code", outcome)
	}
}

// Allows reports whether a window lets a request fail with this outcome.
func (p *Prediction) Allows(outcome lines.Outcome) bool {
	return p.Outcomes == nil || slices.ContainsFunc(p.Outcomes, func(listed lines.Outcome) bool {
		return listed == outcome || asWritten(listed) == outcome
	})
}

// Forbids reports whether a request that failed with this outcome counts against none. An older
// record may list one that no client writes. Nobody can tell what it meant, so then every failure counts.
func (p *Prediction) Forbids(outcome lines.Outcome) bool {
	return p.Allows(outcome) || slices.ContainsFunc(p.Outcomes, func(listed lines.Outcome) bool { return asWritten(listed) == "" })
}
