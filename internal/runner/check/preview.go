package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/entrypoint"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// Preview is the plan as far as it can be known without sending a request.
type Preview struct {
	Entry     string        `json:"entry"`
	Namespace string        `json:"namespace"`
	Steps     []Step        `json:"plan"`
	Estimate  cell.Duration `json:"estimate"`
	Warnings  []string      `json:"warnings"`
}

// Step is a disruption with its most runs, and the time that those take.
type Step struct {
	record.Disruption
	Runs     int           `json:"runs"`
	Estimate cell.Duration `json:"estimate"`
}

// PreviewLive plans for every workload of a namespace. It only reads.
func (o *Options) PreviewLive(ctx context.Context, cluster *kube.Cluster) (*Preview, error) {
	inventory, err := takeInventory(ctx, cluster, cluster.Namespace)
	if err != nil {
		return nil, err
	}
	members := assumed(inventory)
	if err := o.place(ctx, cluster, members); err != nil {
		return nil, err
	}
	return o.preview(inventory, members)
}

// PreviewManifests plans for every workload of the manifests, on the cluster that "kubectl lab up" makes.
func (o *Options) PreviewManifests(namespace string) (*Preview, error) {
	inventory := entrypoint.Inventory{Namespace: o.namespace(namespace), Routes: o.Manifests.Refs("HTTPRoute")}
	controllers := o.Manifests.Controllers()
	if len(controllers) == 0 {
		return nil, errors.New("the manifests have no workload: leave out -f, to plan for those of the cluster")
	}
	objects, err := o.Manifests.Beside(controllers[0].Ref())
	if err != nil {
		return nil, err
	}
	texts := map[string][]string{}
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Service:
			object.Namespace = inventory.Namespace
			inventory.Services = append(inventory.Services, *object)
		case *corev1.ConfigMap:
			texts[object.Name] = slices.Collect(maps.Values(object.Data))
		case *networkingv1.Ingress:
			inventory.Routes = append(inventory.Routes, "ingress/"+object.Name)
		default:
			if c := workload.Describe(object); c != nil {
				c.Namespace, inventory.Controllers = inventory.Namespace, append(inventory.Controllers, c)
			}
		}
	}
	for _, c := range inventory.Controllers {
		configuration := workload.ConfigurationOf(&c.Template.Spec)
		for _, name := range configuration.ConfigMaps {
			configuration.Text = append(configuration.Text, texts[name]...)
		}
		inventory.Configurations = append(inventory.Configurations, configuration)
	}
	members, workers := assumed(inventory), []string{"lab-worker", "lab-worker2"}
	for _, m := range members {
		m.starts, m.nodes = startOf(m.controller, nil), workers[:min(max(m.controller.Replicas, 1), len(workers))]
	}
	return o.preview(inventory, members)
}

// assumed takes the requests to reach every workload that has a Service.
func assumed(inventory entrypoint.Inventory) (members []*member) {
	for _, c := range inventory.Controllers {
		if slices.ContainsFunc(inventory.Services, func(s corev1.Service) bool { return c.SelectedBy(&s) }) {
			members = append(members, &member{Member: record.Member{Owned: record.Owned{Namespace: c.Namespace, Workload: c.Ref()}}, controller: c})
		}
	}
	return members
}

func (o *Options) preview(inventory entrypoint.Inventory, members []*member) (*Preview, error) {
	via, err := o.entry(inventory)
	if err != nil {
		return nil, err
	}
	check := &record.Check{Namespace: inventory.Namespace, Entry: via.String()}
	if check.Plan, err = o.plan(members); err != nil {
		return nil, err
	}
	for _, m := range members {
		check.Members = append(check.Members, m.Member)
	}
	return previewOf(check, members, o.Runs), nil
}

func previewOf(check *record.Check, members []*member, runs int) *Preview {
	p := &Preview{Entry: check.Entry, Namespace: check.Namespace, Estimate: cell.Duration(setUpTakes), Warnings: append([]string{}, warnings(members, check.Plan)...)}
	for _, d := range check.Plan {
		step, one := Step{Disruption: d}, *check
		if one.This = d; d.Skipped == "" {
			step.Runs = runsOf(&one, runs)
			step.Estimate = cell.Duration(estimate(d, members, step.Runs).Round(time.Second))
		}
		p.Steps, p.Estimate = append(p.Steps, step), p.Estimate+step.Estimate
	}
	return p
}

// outline is the plan in one line.
func outline(check *record.Check, members []*member, runs int) string {
	p := previewOf(check, members, runs)
	count := len(slices.DeleteFunc(p.Steps, func(s Step) bool { return s.Runs == 0 }))
	return fmt.Sprintf("%s to run, in about %s if none loses a request", words.Plural(count, "disruption"), p.Estimate.Std().Round(10*time.Second))
}

func (p *Preview) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "The requests would enter at %s, in namespace %s.\n\n", p.Entry, p.Namespace)
	width := len(slices.MaxFunc(p.Steps, func(a, b Step) int { return cmp.Compare(len(a.String()), len(b.String())) }).String())
	for _, s := range p.Steps {
		if s.Skipped != "" {
			fmt.Fprintf(&text, "  %-*s  not run: %s\n", width, s.String(), s.Skipped)
		} else {
			fmt.Fprintf(&text, "  %-*s  %-6s  %s\n", width, s.String(), words.Plural(s.Runs, "run"), s.Estimate.Std())
		}
	}
	fmt.Fprintf(&text, "\nThat takes about %s if no request is lost, and less if some are. A pod that is slow to start or to exit adds its own time, and --fix at least as much again.\n",
		p.Estimate.Std().Round(10*time.Second))
	text.WriteString("No request was sent. The check itself leaves out the workloads that no request reaches, and adds those of other namespaces that one does.\n")
	for _, warning := range p.Warnings {
		fmt.Fprintf(&text, "Warning: %s\n", warning)
	}
	return text.String()
}
