package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

// measuredOn lists what a header says of the cluster and the workload, as rows of a label and its text.
func measuredOn(h *record.Header) [][]string {
	var rows [][]string
	add := func(label string, parts ...string) {
		if text := words.Join(", ", parts...); text != "" {
			rows = append(rows, []string{label, text})
		}
	}
	cluster, subject := h.Cluster, h.Subject
	at := ""
	if !h.At.IsZero() {
		at = h.At.UTC().Format(time.DateTime) + " UTC"
	}
	add("record", h.Format, labelled("kubectl lab %s", h.Tool), at)
	clusters := ""
	if cluster.SharedBy > 1 {
		clusters = fmt.Sprintf("the first of %d", cluster.SharedBy)
	}
	add("cluster", cluster.Context, clusters, labelled("Kubernetes %s", cluster.Kubernetes), cluster.Dataplane,
		labelled("minSyncPeriod %s", cluster.MinSyncPeriod), labelled("%s mesh", cluster.Mesh))
	add("host", cluster.Architecture, labelled("%d CPUs", cluster.CPUs), labelled("cgroup v%d", cluster.Cgroups))
	if len(cluster.Nodes) > 0 {
		traits := []string{words.Plural(len(cluster.Nodes), "node")}
		for _, trait := range analysis.NodeTraits(cluster) {
			traits = append(traits, labelled(trait.Name+" %s", trait.Value))
		}
		add("nodes", traits...)
	}
	add("lab image", cluster.LabImage)
	add("workload", subject.Workload, words.Plural(subject.Replicas, "replica"), "grace "+subject.Grace.String())
	for _, c := range subject.Containers {
		preStop := "no preStop"
		if c.PreStop != "" {
			preStop = "preStop " + c.PreStop + labelled(" %s", c.PreStopSleep)
		}
		add("container", c.Name, c.Image, c.Digest, preStop, probe("readiness", c.Readiness), probe("liveness", c.Liveness))
	}
	if server := h.Cell.Spec.Server; server != nil {
		add("shutdown", "hold "+server.Shutdown.Hold.String(), "drain "+server.Shutdown.Drain.String())
	}
	clients, connections := h.Cell.Spec.Clients, "a connection for each request"
	if clients.Kept() > 0 {
		connections = words.Plural(clients.Kept(), "kept connection")
	}
	add("clients", string(clients.Protocol), words.Decimal(clients.Rate)+" requests a second each", connections, labelled("timeout %s", clients.Timeout))
	add("calibration", h.Calibration)
	for _, source := range slices.Sorted(maps.Keys(cluster.Missing)) {
		add("missing", source+": "+cluster.Missing[source])
	}
	return rows
}

func probe(name string, p *cell.Probe) string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf("%s %d × %s", name, p.Threshold, p.Period)
}
