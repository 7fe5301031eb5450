package client

import (
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

func TestEveryProtocolHasALane(t *testing.T) {
	for _, protocol := range cell.Protocols {
		if lanes[protocol] == nil {
			t.Errorf("%s has no lane", protocol)
		}
	}
}
