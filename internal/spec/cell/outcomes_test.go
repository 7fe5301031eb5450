package cell

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func expecting(outcome lines.Outcome) Cell {
	c := ForFault(faults.Spec{Kind: "pod-deletion"})
	c.Spec.Expect = &Prediction{Kind: None, Outcomes: []lines.Outcome{outcome}}
	return c
}

func TestEverySpellingThatIsTakenMatchesWhatClientsWrite(t *testing.T) {
	written := map[lines.Outcome]lines.Outcome{
		"503": "503", "status-503": "503", "status-502": "status-502", "close-1011": "close-1011", "reset": lines.Reset,
		"grpc-unavailable": "grpc-Unavailable", "grpc-DEADLINE_EXCEEDED": "grpc-DeadlineExceeded", "grpc-Cancelled": "grpc-Canceled",
	}
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		written[lines.Outcome("grpc-"+code.String())] = lines.Outcome("grpc-" + code.String())
	}
	written["grpc-PermissionDenied"] = lines.Denied
	for spelling, outcome := range written {
		c := expecting(spelling)
		if p := c.Spec.Expect; c.Validate() != nil || !p.Forbids(outcome) || !p.Allows(outcome) || p.Forbids(lines.Timeout) || p.Allows(lines.Timeout) {
			t.Errorf("%s does not stand for %s alone: %v", spelling, outcome, c.Validate())
		}
	}
}

func TestASpellingThatMatchesNothingIsRefusedAndPassesNoRecord(t *testing.T) {
	for _, spelling := range []lines.Outcome{"grpc-Unavailabel", "grpc-OK", "status-003", "ok", "502"} {
		c := expecting(spelling)
		if p := c.Spec.Expect; c.Validate() == nil || !p.Forbids("grpc-Unavailable") || p.Allows("grpc-Unavailable") {
			t.Errorf("%s is taken, or lets a failure pass", spelling)
		}
	}
}
