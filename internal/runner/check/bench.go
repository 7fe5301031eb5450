package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/amend"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/search"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/checkup"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// clusterBench tries changes on the user's own workloads, since only those are in the way of the requests.
type clusterBench struct {
	*checker
	settings map[record.Owned]amend.Setting
	trial    amend.Trial
	// trials counts the sets that were put on, and on is the key of the last.
	trials int
	on     string
}

// amend gives each change its patch and, with Fix, tries and proves them.
func (c *checker) amend(ctx context.Context, found *checkup.Checkup) (err error) {
	cluster := c.session.Cluster()
	b := &clusterBench{checker: c, settings: map[record.Owned]amend.Setting{}, trial: amend.Trial{Claim: c.session.Claim(), Client: cluster.Client}}
	for _, m := range c.members {
		if m.Untested == "" {
			if b.settings[m.Owned], err = amend.SettingOf(ctx, cluster.Client, c.session.About().Kubernetes, m.controller); err != nil {
				return err
			}
		}
	}
	changes := checkup.ChangesFor(found.Results)
	if c.Fix && len(changes) > 0 {
		changes, found.Proof, err = search.Fix(ctx, b, changes)
	}
	for i := range changes {
		err = errors.Join(err, b.complete(&changes[i]))
	}
	found.Changes = checkup.WithFindings(changes, c.check.Members)
	return errors.Join(err, b.writeComponent(changes), found.Save(c.Folder))
}

// draft makes some changes on a copy of one workload.
func (b *clusterBench) draft(owner record.Owned, changes ...checkup.Change) (*amend.Draft, error) {
	m := b.member(owner)
	if m == nil {
		return nil, fmt.Errorf("%s is no workload of this check", owner.Workload)
	}
	var remedies []explain.Remedy
	for _, c := range changes {
		if c.Owner() == owner {
			remedies = append(remedies, c.Remedies...)
		}
	}
	return amend.Apply(m.controller, b.settings[owner], remedies)
}

// drafts has one for each workload that some changes touch.
func (b *clusterBench) drafts(changes []checkup.Change) (drafts []*amend.Draft, _ error) {
	for _, m := range b.members {
		if slices.ContainsFunc(changes, func(c checkup.Change) bool { return c.Owner() == m.Owned }) {
			draft, err := b.draft(m.Owned, changes...)
			if err != nil {
				return nil, err
			}
			drafts = append(drafts, draft)
		}
	}
	return drafts, nil
}

// complete adds a change's patch, or says why it has none.
func (b *clusterBench) complete(c *checkup.Change) (err error) {
	if !c.InManifest {
		return nil
	}
	draft, err := b.draft(c.Owner(), *c)
	if err != nil {
		c.InManifest, c.Summary = false, c.Summary+" "+words.Sentence("the lab has no patch for this: "+err.Error())
		return nil
	}
	c.Objects, c.Template = draft.Objects(b.namespaceOf(draft)), b.Manifests.TemplateOf(c.Workload)
	c.Patch, err = draft.Patch()
	return err
}

// namespaceOf is what a new object says. It is empty beside manifests that leave the namespace to the command line.
func (b *clusterBench) namespaceOf(draft *amend.Draft) string {
	w := draft.Original
	if w.Namespace == b.check.Namespace && slices.Contains(b.Manifests.Refs(string(w.Kind)), strings.ToLower(string(w.Kind))+"/"+w.Name) {
		return b.Manifests.NamespaceOf(w.Ref())
	}
	return w.Namespace
}

func (b *clusterBench) Refusal(c checkup.Change) string {
	if slices.Contains(b.Skip, Selector{Target: c.Workload}) {
		return "--skip leaves it out"
	}
	if m := b.member(c.Owner()); m != nil && m.controller.Held != "" {
		return m.controller.Held
	}
	if _, err := b.draft(c.Owner(), c); err != nil {
		return err.Error()
	}
	return ""
}

func (b *clusterBench) Run(ctx context.Context, changes []checkup.Change, d record.Disruption) ([]*analysis.Result, error) {
	if key := search.Key(changes); key != b.on {
		if err := b.put(ctx, changes); err != nil {
			b.on = ""
			return nil, err
		}
		b.on = key
	}
	plan := []record.Disruption{d}
	if d.Event == record.Drained {
		if err := b.place(ctx, b.session.Cluster(), b.members); err != nil {
			return nil, err
		}
		plan = slices.DeleteFunc(planFor(b.members, b.Narrowing), func(d record.Disruption) bool { return d.Event != record.Drained })
	}
	return b.disruptAll(ctx, plan, b.trials)
}

func (b *clusterBench) put(ctx context.Context, changes []checkup.Change) error {
	b.trials++
	b.Say(fmt.Sprintf("trial %d: %s", b.trials, words.Plural(len(changes), "change")))
	for _, c := range changes {
		b.Say(fmt.Sprintf("  %s: %s", c.Workload, c.Summary))
	}
	drafts, err := b.drafts(changes)
	if err == nil {
		err = b.trial.Put(ctx, drafts...)
	}
	if err != nil {
		return err
	}
	return b.awaitMembers(ctx)
}
