package doctor

import (
	"context"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/mesh"
)

// checkMesh says nothing of a cluster that has none.
func (e *exam) checkMesh(ctx context.Context) []Finding {
	istio, err := mesh.Find(ctx, e.cluster.Client)
	switch {
	case err != nil:
		return failed(err)
	case istio == nil:
		return nil
	case istio.Ztunnel != nil:
		if _, err := mesh.AwaitZtunnel(ctx, e.cluster.Client, istio.Ztunnel, 0); err != nil {
			return []Finding{warning("Istio's ztunnel is not ready on every node, and an ambient cell would wait for it",
				`see "kubectl -n `+istio.Ztunnel.Namespace+` get pods -l app=ztunnel"`)}
		}
	}
	return []Finding{good("Istio in %s mode, revision %s", istio.Mode(), istio.Revision)}
}
