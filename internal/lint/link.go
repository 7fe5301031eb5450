package lint

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// adopt adds an object to a workload's list. Of two with one name, which cannot both be applied, the nearer stays.
func adopt[P interface{ base() *object }](w *workload, list *[]P, added P) {
	nearness := func(o *object) int {
		common := 0
		for common < min(len(o.file), len(w.file)) && o.file[common] == w.file[common] {
			common++
		}
		return common
	}
	switch i := slices.IndexFunc(*list, func(had P) bool { return had.base().ref() == added.base().ref() }); {
	case i < 0:
		*list = append(*list, added)
	case nearness(added.base()) >= nearness((*list)[i].base()):
		(*list)[i] = added
	}
}

// link gives each workload the objects around it.
func (m *Manifests) link() {
	if m.linked {
		return
	}
	m.linked = true
	x := newIndex(m.workloads)
	if m.lendTemplates(x) {
		x = newIndex(m.workloads)
	}
	for _, a := range m.autoscalers {
		for _, w := range x.named(&a.object, byRef, cmp.Or(a.Spec.Target.Kind, "Deployment")+"/"+a.Spec.Target.Name) {
			adopt(w, &w.autoscalers, a)
		}
	}
	for _, c := range m.claims {
		for _, w := range x.named(&c.object, byClaim, c.Name) {
			adopt(w, &w.claims, c)
		}
	}
	for _, b := range m.budgets {
		if selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil && b.Spec.Selector != nil {
			covered := x.find(&b.object, b.Spec.Selector.MatchLabels, selector)
			for _, w := range covered {
				adopt(w, &w.budgets, b)
			}
			b.replicas = replicasOf(covered)
		}
	}
	for _, s := range m.services {
		if len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName {
			if s.backends = x.find(&s.object, s.Spec.Selector, labels.SelectorFromValidatedSet(s.Spec.Selector)); len(s.backends) > 0 {
				s.backends = append(s.backends, x.others(s)...)
			}
		}
	}
	m.linkMonitors()
	for _, s := range m.services {
		s.setStraysApart()
		for _, w := range s.backends {
			adopt(w, &w.services, s)
		}
	}
	for _, s := range m.services {
		s.backends = slices.DeleteFunc(s.backends, func(w *workload) bool { return !slices.Contains(w.services, s) })
		s.replicas = replicasOf(s.backends)
	}
}

// lendTemplates gives each Rollout that has a workloadRef the pods of that Deployment, and reports whether any had.
func (m *Manifests) lendTemplates(x *index) (lent bool) {
	for _, w := range m.workloads {
		if ref := w.Spec.WorkloadRef; ref.Name != "" {
			for _, lender := range x.named(&w.object, byRef, ref.Kind+"/"+ref.Name) {
				w.Spec.Template, w.podsFrom, w.open = lender.Spec.Template, lender.origin, slices.Concat(w.open, lender.open)
				lender.borrowed, lent = lender != w, true
			}
		}
	}
	return lent
}

func (m *Manifests) linkMonitors() {
	headless := slices.DeleteFunc(slices.Clone(m.services), func(s *service) bool { return !s.headless() })
	labelled := map[[2]string][]*service{}
	for _, s := range headless {
		for key, value := range s.Labels {
			labelled[[2]string{key, value}] = append(labelled[[2]string{key, value}], s)
		}
	}
	for _, monitor := range m.monitors {
		selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
		if err != nil {
			continue
		}
		candidates := headless
		for key, value := range monitor.Spec.Selector.MatchLabels {
			if having := labelled[[2]string{key, value}]; len(having) < len(candidates) {
				candidates = having
			}
		}
		for _, s := range candidates {
			if selector.Matches(labels.Set(s.Labels)) {
				for _, endpoint := range monitor.Spec.Endpoints {
					s.scraped = append(s.scraped, endpoint.Port)
				}
			}
		}
	}
}

// replicasOf sums the fewest pods of workloads. Those with one name are versions of one, and count once.
func replicasOf(workloads []*workload) (sum int) {
	counted := map[string]bool{}
	for _, w := range workloads {
		if !counted[w.ref()] && w.replicated() {
			counted[w.ref()] = true
			sum += w.fewestReplicas()
		}
	}
	return sum
}
