package plugin

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
)

func TestALostClaimIsSaidOnceWithItsReason(t *testing.T) {
	reason, other := fmt.Errorf("%w: the Lease ran out", undo.ErrLost), errors.New("the disk is full")
	steps := errors.Join(fmt.Errorf("restore: %w", undo.ErrLost), errors.Join(other, undo.ErrLost))
	if got, want := lostOnce(steps, reason).Error(), reason.Error()+"\n"+other.Error(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := lostOnce(steps, context.Canceled); !errors.Is(got, undo.ErrLost) {
		t.Errorf("with no reason known, the loss was dropped: %v", got)
	}
	if got := lostOnce(nil, reason); got != nil {
		t.Errorf("work that had ended well gave %v", got)
	}
}
