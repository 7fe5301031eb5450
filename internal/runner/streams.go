package runner

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// streamEnded is the evidence that a stream was on a pod that stopped.
const streamEnded = "stream-ended"

// streams reports whether the clients keep streams. For gRPC that is known once the traffic has started.
func (s *stage) streams() bool {
	return s.cell.Spec.Clients.Protocol.IsStream() || s.grpc != nil && s.grpc.ServerStreams
}

// lookUpMethod has a client find the cell's gRPC method, once the Service has its routes.
func (s *stage) lookUpMethod(ctx context.Context) (err error) {
	clients := s.cell.Spec.Clients
	if clients.GRPCMethod == "" || s.grpc != nil {
		return nil
	}
	query := wire.MethodQuery{Traffic: s.traffic(0)}
	if clients.Protoset != "" {
		if query.Descriptors, err = os.ReadFile(clients.Protoset); err != nil {
			return fmt.Errorf("read the protoset: %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, orderLimit)
	defer cancel()
	defer wait.Begin(ctx, orderLimit, "a client is looking up "+clients.GRPCMethod).End()
	found, err := wire.Call(ctx, s.clients[0].conn, wire.LookUp, query)
	if err != nil {
		return fmt.Errorf("cannot call %s: %w", clients.GRPCMethod, err)
	}
	s.grpc = &found
	return nil
}

func streamEvidence(run *record.Run) *lines.Evidence {
	seen := slices.ContainsFunc(record.Of[*lines.Stream](run), func(s *lines.Stream) bool { return s.Ending != "" && s.T >= *run.Acts.Fault })
	evidence := &lines.Evidence{Head: lines.Head{T: run.End}, What: streamEnded, Seen: seen}
	if !seen {
		evidence.Detail = "no stream was on a pod that stopped: raise --connections"
	}
	return evidence
}

// In milliseconds: how long a kill takes to reach a client, and how long the kubelet takes to report it.
const (
	killReaches  = 250
	killReported = 3000
)

// killedStreams returns a failure for each stream that looked to its client as if it had
// ended in good order, and that a SIGKILL ended. Without the kernel's signals, the kubelet's word must do.
func killedStreams(run *record.Run, signalsSeen bool) (failures []*lines.Request) {
	endedBy := func(end float64) func(lines.Line) bool {
		return func(line lines.Line) bool {
			switch line := line.(type) {
			case *lines.Signal:
				return history.Kills(line) && line.T <= end && end <= line.T+killReaches
			case *lines.Pod:
				return !signalsSeen && end <= line.T && line.T <= end+killReported && slices.ContainsFunc(line.Containers, lines.Container.Killed)
			}
			return false
		}
	}
	for _, stream := range record.Of[*lines.Stream](run) {
		if stream.Ending == lines.StreamAnnounced && slices.ContainsFunc(run.Lines, endedBy(stream.T)) {
			failures = append(failures, stream.Failure(lines.Reset, "SIGKILL, which the client saw as "+stream.How))
		}
	}
	return failures
}

// trafficNeeds names the evidence that the traffic adds to the fault's own.
func (s *stage) trafficNeeds() []string {
	switch {
	case !s.streams():
		return s.course.needs
	case s.traits.Graceful:
		return []string{streamEnded}
	}
	return nil
}

// concludeStreams adds the lines that take several sources to tell, once a run has been observed.
func (s *stage) concludeStreams(closing record.Closing) {
	run := s.feed.soFar(closing)
	if slices.Contains(run.Needs, streamEnded) {
		s.feed.emit(streamEvidence(run))
	}
	for _, failure := range killedStreams(run, s.session.about.Missing["signals"] == "") {
		s.feed.emit(failure)
	}
}
