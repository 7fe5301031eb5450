package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labimage"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/perform"
)

const agentLimit = 30 * time.Second

// agentReport is what an agent says of its node.
type agentReport struct {
	node   string
	info   wire.NodeInfo
	unable map[wire.NodeOp]string
}

func (e *exam) checkAgents(ctx context.Context) []Finding {
	store, err := undo.NewStore(e.cluster.Config)
	if err != nil {
		return failed(err)
	}
	err = e.install(ctx, store)
	held, busy := errors.AsType[*undo.HeldError](err)
	if err != nil && !busy {
		return failed(err)
	}
	e.busy = busy
	if err := e.question(ctx, store); err != nil {
		return failed(err)
	}
	if busy {
		return []Finding{warning(held.Error(), "")}
	}
	return []Finding{good("each node's agent and the watcher speak protocol %d", wire.Protocol)}
}

// install holds the cluster meanwhile, so that it cannot replace the agents of a running lab.
func (e *exam) install(ctx context.Context, store *undo.Store) error {
	held, claim, err := store.Acquire(ctx, "kubectl lab doctor", e.progress)
	if err != nil {
		return err
	}
	image, err := labimage.Ensure(held, e.cluster.Nodes, e.progress)
	if err == nil {
		err = labparts.Install(held, e.cluster, image)
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), agentLimit)
	defer cancel()
	return errors.Join(err, claim.Free(last))
}

func (e *exam) question(ctx context.Context, store *undo.Store) error {
	ctx, cancel := context.WithTimeoutCause(ctx, agentLimit, fmt.Errorf("no answer in %s", agentLimit))
	defer cancel()
	parts, err := labparts.Attach(ctx, e.cluster, nil)
	if err != nil {
		return err
	}
	defer parts.Close()
	for _, node := range e.cluster.Nodes {
		report, agent := agentReport{node: node.Name}, parts.Agents[node.Name]
		if report.info, err = wire.Call(ctx, agent, wire.Describe, wire.None{}); err == nil {
			report.unable, err = wire.Call(ctx, agent, wire.Abilities, wire.None{})
		}
		if err != nil {
			return fmt.Errorf("ask the agent on %s: %w", node.Name, err)
		}
		e.agents = append(e.agents, report)
	}
	e.leftovers, err = perform.Leftovers(ctx, store, parts.Agents)
	return err
}

func (e *exam) checkLeftovers(context.Context) []Finding {
	if e.busy {
		return []Finding{good("what is in force belongs to the running lab")}
	}
	var findings []Finding
	for _, leftover := range e.leftovers {
		findings = append(findings, warning("still to undo: "+leftover, "kubectl lab heal"))
	}
	return orGood(findings, "none")
}

func orGood(findings []Finding, detail string) []Finding {
	if findings == nil {
		return []Finding{good("%s", detail)}
	}
	return findings
}
