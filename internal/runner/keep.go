package runner

import (
	"context"
	"fmt"
	"reflect"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/topology"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// keep pauses the stage's clients, and leaves them with the session for the next stage.
func (s *stage) keep(ctx context.Context) error {
	err := s.session.Dismiss(ctx)
	s.pause(ctx)
	s.session.kept = s
	return err
}

// pause stops the traffic. A client that is lost sends nothing, and is replaced when it is next needed.
func (s *stage) pause(ctx context.Context) {
	_, _ = callEach(ctx, lostAfter, s.clients.conns(), wire.Pause, func(string) wire.None { return wire.None{} })
}

// Dismiss removes the clients that have been kept, if any have.
func (s *Session) Dismiss(ctx context.Context) error {
	kept := s.kept
	if s.kept = nil; kept == nil {
		return nil
	}
	kept.clients.close()
	return kept.namespace.remove(ctx)
}

// takeOver takes the namespace and the clients of the stage that the session has kept, and returns
// that stage. It returns nil if there is none, or if its clients are not of the right make.
func (s *stage) takeOver(ctx context.Context) (*stage, error) {
	kept := s.session.kept
	if kept == nil || !s.options.Keep || s.builtIn() {
		return nil, nil
	}
	if kept.mesh.Mode != s.mesh.Mode || kept.mesh.revision != s.mesh.revision || !reflect.DeepEqual(kept.clientSpec(""), s.clientSpec("")) {
		return nil, s.session.Dismiss(ctx)
	}
	s.session.kept = nil
	s.namespace, s.clients, s.performers, s.feed = kept.namespace, kept.clients, kept.performers, kept.feed
	return kept, nil
}

// inheritSystem takes the system that an earlier stage found, if its control was of the same traffic. This stage then needs none.
func (s *stage) inheritSystem(ctx context.Context, earlier *stage) (err error) {
	if earlier == nil || !earlier.proven || !sameRequests(earlier.traffic(0), s.traffic(0)) {
		return s.findSystem(ctx, topology.Traffic{})
	}
	if s.system, err = earlier.system.Again(ctx, s.session.cluster.Client, s.course.entry, s.named()); err != nil {
		return fmt.Errorf("read the system again: %w", err)
	}
	s.discovered, s.ceiling = true, 0
	return nil
}

func sameRequests(a, b wire.Traffic) bool {
	// Behind is for held requests, GRPC follows from the rest, and the seed only orders the requests.
	a.Behind, a.GRPC, a.Seed = b.Behind, b.GRPC, b.Seed
	return reflect.DeepEqual(a, b)
}
