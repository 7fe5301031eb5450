package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/lint"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// survey applies the manifests, finds the entry and the system behind it, and makes the plan.
func (c *checker) survey(ctx context.Context) error {
	cluster := c.session.Cluster()
	if _, err := c.session.Install(ctx, c.Way, c.Manifests); err != nil {
		return err
	}
	namespace := c.namespace(cluster.Namespace)
	inventory, err := takeInventory(ctx, cluster, namespace)
	if err != nil {
		return err
	}
	c.check = record.Check{ID: rand.String(10), Namespace: namespace}
	if err := c.findEntry(ctx, inventory); err != nil {
		return err
	}
	system, err := c.session.Discover(ctx, c.Cell(record.Disruption{Event: record.Drained}), runner.Options{Keep: true})
	if err != nil {
		return err
	}
	if c.members, err = c.membersOf(ctx, system, inventory.Controllers); err != nil {
		return err
	}
	if err := c.place(ctx, cluster, c.members); err != nil {
		return err
	}
	if c.check.Plan, err = c.plan(c.members); err != nil {
		return err
	}
	err = c.lint(ctx)
	for _, m := range c.members {
		c.check.Members = append(c.check.Members, m.Member)
	}
	return err
}

func takeInventory(ctx context.Context, cluster *kube.Cluster, namespace string) (entrypoint.Inventory, error) {
	custom, err := dynamic.NewForConfig(cluster.Config)
	if err != nil {
		return entrypoint.Inventory{}, err
	}
	return entrypoint.Take(ctx, cluster.Client, custom, namespace)
}

// namespace is where the entry is looked for: the default one, unless the manifests put all their workloads elsewhere.
func (o *Options) namespace(otherwise string) string {
	controllers := o.Manifests.Controllers()
	if len(controllers) == 0 || slices.ContainsFunc(controllers, func(c *workload.Controller) bool { return cmp.Or(c.Namespace, otherwise) == otherwise }) {
		return otherwise
	}
	return controllers[0].Namespace
}

// entry is the user's choice, or else the inventory's.
func (o *Options) entry(inventory entrypoint.Inventory) (via cell.Via, err error) {
	name := o.Way.Via
	if name == "" {
		if name, err = inventory.Entry(); err != nil {
			return via, err
		}
	}
	if via, err = cell.ParseVia(name); via.Kind == cell.ViaService {
		via.Port = cmp.Or(via.Port, o.Way.Port)
	}
	return via, err
}

// findEntry aims the way at the entry. A chart often has an Ingress that nothing in a kind cluster serves.
func (c *checker) findEntry(ctx context.Context, inventory entrypoint.Inventory) error {
	via, err := c.entry(inventory)
	if err != nil {
		return err
	}
	c.check.Entry, via.Namespace = via.String(), cmp.Or(via.Namespace, inventory.Namespace)
	way := cell.Workload{Via: via.String(), Namespace: inventory.Namespace, Warmup: c.Way.Warmup, ReadyTimeout: c.Way.ReadyTimeout}
	if err := runner.CheckEntry(ctx, c.session.Cluster(), way, c.Clients); err != nil {
		if c.Way.Via != "" || via.Kind == cell.ViaService {
			return err
		}
		c.Warn(fmt.Sprintf("The check bypasses %s, whose proxy may lose requests of its own (%v).", c.check.Entry, err))
		inventory.Routes = nil
		return c.findEntry(ctx, inventory)
	}
	c.Way = way
	c.Say("the entry is " + c.check.Entry)
	return nil
}

// membersOf lists the workloads that the requests reach, nearest first, and then the namespace's others.
func (c *checker) membersOf(ctx context.Context, system *record.System, neighbours []*workload.Controller) (members []*member, _ error) {
	for i, subject := range system.Workloads {
		m := &member{Member: record.Member{Owned: record.Owned{Namespace: subject.Namespace, Workload: subject.Workload}}, subject: &system.Workloads[i]}
		reached := slices.ContainsFunc(system.Hops, func(hop record.Hop) bool { return hop.To.Namespace == m.Namespace && hop.To.Workload == m.Workload })
		// The cluster's own parts are not the user's to change.
		named := slices.ContainsFunc(c.Only, func(s Selector) bool { return s.Target == m.Workload })
		if theirs := m.Namespace == "kube-system" && m.Namespace != c.check.Namespace; theirs && !named || !reached && !named {
			continue
		}
		kind, name, err := workload.ParseRef(m.Workload)
		if err != nil {
			m.Untested = "the lab cannot roll out or restart this kind of workload"
		} else if m.controller, err = (&workload.Controller{Kind: kind, Namespace: m.Namespace, Name: name}).Read(ctx, c.session.Cluster().Client); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	for _, controller := range neighbours {
		owned := record.Owned{Namespace: controller.Namespace, Workload: controller.Ref()}
		if !slices.ContainsFunc(members, func(m *member) bool { return m.Owned == owned }) {
			members = append(members, &member{Member: record.Member{Owned: owned, Untested: "no request reached it"}})
		}
	}
	return members, nil
}

// place notes where the members' pods are, and how long they took to start.
func (o *Options) place(ctx context.Context, cluster *kube.Cluster, members []*member) error {
	workers := cluster.Workers()
	for _, m := range members {
		if m.Untested != "" {
			continue
		}
		pods, err := m.controller.Pods(ctx, cluster.Client)
		if err != nil {
			return err
		}
		m.starts, m.nodes = startOf(m.controller, pods), nil
		for _, pod := range pods {
			if node := pod.Spec.NodeName; pod.DeletionTimestamp == nil && len(workers) > 1 && slices.Contains(workers, node) && !slices.Contains(m.nodes, node) {
				m.nodes = append(m.nodes, node)
			}
		}
	}
	return nil
}

func (o *Options) plan(members []*member) ([]record.Disruption, error) {
	var mistakes []error
	for _, m := range members {
		mistakes = append(mistakes, m.accept(o.Accept))
	}
	plan := planFor(members, o.Narrowing)
	return plan, errors.Join(append(mistakes, validate(members, plan, o))...)
}

func (c *checker) lint(ctx context.Context) error {
	var targets []lint.Target
	for _, m := range c.members {
		if m.controller != nil {
			targets = append(targets, lint.Target{Namespace: m.Namespace, Ref: m.Workload})
		}
	}
	report, err := lint.CheckLive(ctx, c.session.Cluster().Client, targets, lint.Options{})
	for _, f := range report.Findings {
		if m := c.member(record.Owned{Namespace: f.Namespace, Workload: f.Workload}); m != nil {
			m.Findings = append(m.Findings, record.Finding{Rule: f.Rule, Problem: f.Problem, Fix: f.Fix})
		}
	}
	return err
}
