// Package amend turns remedies into changes to a workload's manifest: as a patch to
// hand to its owner, and as a trial on the cluster that cannot outlive the lab.
package amend

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/explain"
)

// Setting is what surrounds a workload, as far as a change to it depends on that.
type Setting struct {
	// NativeSleep says that the cluster has the sleep action of a hook.
	NativeSleep bool
	// Autoscaled says that an autoscaler owns the number of replicas.
	Autoscaled bool
	// Budget names a PodDisruptionBudget that selects the pods. A second one would forbid every eviction.
	Budget   string
	Services []corev1.Service
	// HealthPath returns a path that a port of the pods answers with a success, or "".
	HealthPath func(port int) string
}

// Draft is a workload with some changes.
type Draft struct {
	Original *workload.Controller
	// Object is the changed controller.
	Object runtime.Object
	// Pod is the spec of the template in Object.
	Pod *corev1.PodSpec
	// Budget is nil unless one is to be added.
	Budget *policyv1.PodDisruptionBudget
	// Services are to stop publishing the pods that are not ready.
	Services []corev1.Service

	setting  Setting
	minReady *int32
	replicas **int32 // nil for a DaemonSet
}

// Apply makes the changes on a copy of the workload. An error says why one cannot be made, as a clause.
func Apply(original *workload.Controller, setting Setting, remedies []explain.Remedy) (*Draft, error) {
	d := &Draft{Original: original, Object: original.Object.DeepCopyObject(), setting: setting}
	switch o := d.Object.(type) {
	case *appsv1.Deployment:
		d.Pod, d.minReady, d.replicas = &o.Spec.Template.Spec, &o.Spec.MinReadySeconds, &o.Spec.Replicas
	case *appsv1.StatefulSet:
		d.Pod, d.minReady, d.replicas = &o.Spec.Template.Spec, &o.Spec.MinReadySeconds, &o.Spec.Replicas
	case *appsv1.DaemonSet:
		d.Pod, d.minReady = &o.Spec.Template.Spec, &o.Spec.MinReadySeconds
	default:
		return nil, fmt.Errorf("a new template replaces no pod of %s", original.Ref())
	}
	// A signal goes after the sleep, and a container moves once its settings are made.
	last := []explain.RemedyKind{explain.GracefulStop, explain.NativeSidecar}
	for _, remedy := range slices.SortedStableFunc(slices.Values(remedies), func(a, b explain.Remedy) int {
		return slices.Index(last, a.Kind) - slices.Index(last, b.Kind)
	}) {
		edit, known := edits[remedy.Kind]
		if !known {
			return nil, errors.New("no manifest can make this change")
		}
		if err := edit(d, remedy); err != nil {
			return nil, err
		}
	}
	return d, nil
}

var edits = map[explain.RemedyKind]func(*Draft, explain.Remedy) error{
	explain.Sleep:          onContainer((*Draft).sleep),
	explain.SleepFirst:     onContainer((*Draft).sleep),
	explain.GracefulStop:   onContainer((*Draft).stopGracefully),
	explain.ReadinessProbe: onContainer((*Draft).probeReadiness),
	explain.StartupProbe:   onContainer((*Draft).probeStartup),
	explain.NativeSidecar:  onContainer((*Draft).makeSidecar),
	explain.LongerGrace:    func(d *Draft, r explain.Remedy) error { d.allow(r.Seconds); return nil },
	explain.MinReady:       func(d *Draft, r explain.Remedy) error { *d.minReady = max(*d.minReady, int32(r.Seconds)); return nil },
	explain.Surge:          (*Draft).surge,
	explain.Replicas:       (*Draft).replicate,
	explain.Spread:         (*Draft).spread,
	explain.Budget:         (*Draft).budget,
	explain.ReadyOnly:      (*Draft).routeToReady,
}

func onContainer(edit func(*Draft, *corev1.Container, explain.Remedy) error) func(*Draft, explain.Remedy) error {
	return func(d *Draft, r explain.Remedy) error {
		for _, list := range [][]corev1.Container{d.Pod.Containers, d.Pod.InitContainers} {
			if i := slices.IndexFunc(list, func(c corev1.Container) bool { return c.Name == cmp.Or(r.Container, c.Name) }); i >= 0 {
				return edit(d, &list[i], r)
			}
		}
		return fmt.Errorf("container %s is not in the template of %s, so something injects it", r.Container, d.Original.Ref())
	}
}

// allow makes the grace period at least so many seconds.
func (d *Draft) allow(seconds int) {
	if int64(seconds) > GraceOf(d.Pod) {
		d.Pod.TerminationGracePeriodSeconds = new(int64(seconds))
	}
}

func (d *Draft) sleep(c *corev1.Container, r explain.Remedy) error {
	if has := LeadingSleep(PreStop(c)); has < int64(r.Seconds) {
		hook, why := Lengthen(PreStop(c), int64(r.Seconds), d.setting.NativeSleep)
		if hook == nil {
			return fmt.Errorf("container %s %s", c.Name, why)
		}
		SetPreStop(c, hook)
	}
	d.allow(max(r.Grace, r.Seconds+1))
	return nil
}

func (d *Draft) stopGracefully(c *corev1.Container, r explain.Remedy) error {
	if d.Pod.HostPID || d.Pod.ShareProcessNamespace != nil && *d.Pod.ShareProcessNamespace {
		return errors.New("the pod shares its processes, so the server is not process 1")
	}
	hook, err := thenSignal(PreStop(c), r.Signal)
	if err != nil {
		return fmt.Errorf("container %s %w", c.Name, err)
	}
	SetPreStop(c, hook)
	d.allow(r.Grace)
	return nil
}

func (d *Draft) probeReadiness(c *corev1.Container, r explain.Remedy) error {
	var get *corev1.HTTPGetAction
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.StartupProbe} {
		if probe != nil && probe.HTTPGet != nil {
			get = probe.HTTPGet.DeepCopy()
		}
	}
	handler := corev1.ProbeHandler{HTTPGet: get}
	if get == nil {
		port := intstr.FromInt(r.Port)
		switch path := d.setting.HealthPath(r.Port); {
		case path != "":
			handler.HTTPGet = &corev1.HTTPGetAction{Path: path, Port: port}
		case c.ReadinessProbe == nil:
			handler.TCPSocket = &corev1.TCPSocketAction{Port: port}
		default:
			return fmt.Errorf("port %d answers none of the usual health paths, so the path is yours to choose", r.Port)
		}
	}
	c.ReadinessProbe = cmp.Or(c.ReadinessProbe, &corev1.Probe{PeriodSeconds: 2})
	c.ReadinessProbe.ProbeHandler = handler
	return nil
}

func (d *Draft) probeStartup(c *corev1.Container, r explain.Remedy) error {
	if c.StartupProbe == nil {
		if c.LivenessProbe == nil {
			return fmt.Errorf("container %s has no liveness probe to start with", c.Name)
		}
		c.StartupProbe = &corev1.Probe{ProbeHandler: *c.LivenessProbe.ProbeHandler.DeepCopy(), TimeoutSeconds: c.LivenessProbe.TimeoutSeconds, PeriodSeconds: 2}
	}
	period := cmp.Or(c.StartupProbe.PeriodSeconds, 10)
	c.StartupProbe.FailureThreshold = max(c.StartupProbe.FailureThreshold, (int32(r.Seconds)+period-1)/period)
	return nil
}

func (d *Draft) makeSidecar(c *corev1.Container, _ explain.Remedy) error {
	if c.RestartPolicy != nil || len(d.Pod.Containers) < 2 {
		return fmt.Errorf("container %s cannot become a native sidecar", c.Name)
	}
	sidecar := *c
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	d.Pod.Containers = slices.DeleteFunc(d.Pod.Containers, func(other corev1.Container) bool { return other.Name == sidecar.Name })
	d.Pod.InitContainers = slices.Insert(d.Pod.InitContainers, 0, sidecar) // where a patch puts it
	return nil
}

// secondCopy says why two of the pods must not run at once, if so.
func (d *Draft) secondCopy() error {
	if w := d.Original; w.IsStore() || w.HasClaims() {
		return fmt.Errorf("%s keeps data, which a second copy could split", w.Ref())
	}
	return nil
}

func (d *Draft) surge(explain.Remedy) error {
	none, one := intstr.FromInt(0), intstr.FromInt(1)
	switch o := d.Object.(type) {
	case *appsv1.Deployment:
		o.Spec.Strategy = appsv1.DeploymentStrategy{
			Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: &none, MaxSurge: &one},
		}
	case *appsv1.DaemonSet:
		o.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: &none, MaxSurge: &one}
	}
	return d.secondCopy()
}

func (d *Draft) replicate(explain.Remedy) error {
	switch {
	case d.replicas == nil:
		return errors.New("a DaemonSet has one pod a node")
	case d.setting.Autoscaled:
		return errors.New("an autoscaler sets the replicas, so raise its minReplicas")
	}
	*d.replicas = new(int32(max(2, d.Original.Replicas)))
	return d.secondCopy()
}

func (d *Draft) spread(explain.Remedy) error {
	if slices.ContainsFunc(d.Pod.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == corev1.LabelHostname }) {
		return errors.New("it already has a constraint that spreads it over nodes")
	}
	spread := corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector: &metav1.LabelSelector{MatchLabels: d.Original.Selector},
	}
	if d.Original.Kind == workload.Deployment { // or the old pods would count during a rollout
		spread.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
	}
	d.Pod.TopologySpreadConstraints = append(d.Pod.TopologySpreadConstraints, spread)
	return nil
}

func (d *Draft) budget(explain.Remedy) error {
	if d.setting.Budget != "" {
		return fmt.Errorf("pdb/%s already selects the pods, so give that one maxUnavailable: 1", d.setting.Budget)
	}
	d.Budget = &policyv1.PodDisruptionBudget{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
		ObjectMeta: metav1.ObjectMeta{Name: d.Original.Name, Namespace: d.Original.Namespace},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: d.Original.Selector}},
	}
	return nil
}

func (d *Draft) routeToReady(r explain.Remedy) error {
	i := slices.IndexFunc(d.setting.Services, func(s corev1.Service) bool { return s.Name == r.Service && s.Spec.PublishNotReadyAddresses })
	if i < 0 {
		return fmt.Errorf("svc/%s does not publish pods that are not ready", r.Service)
	}
	d.Services = append(d.Services, d.setting.Services[i])
	return nil
}
