package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

const (
	redisName = "redis"
	redisPort = 6379
	// RedisImageEnv names the variable that replaces defaultRedisImage.
	RedisImageEnv     = "KUBECTL_LAB_REDIS_IMAGE"
	defaultRedisImage = "redis:7.4-alpine"
)

// deployBuiltIn creates the built-in server, and its dependency if it has one,
// and resolves them as it would a user's workload.
func (s *stage) deployBuiltIn(ctx context.Context) error {
	s.report("starting the built-in server and the clients in namespace " + s.namespace.name)
	cluster := s.session.cluster
	config := wire.ServerConfig{Server: *s.cell.Spec.Server, Protocol: s.cell.Spec.Clients.Protocol, Consumes: s.cell.Spec.Autoscales()}
	deployed := cell.Workload{Ref: string(kindOf(config.Server)) + "/" + cell.ServerName, Namespace: s.namespace.name, Port: strconv.Itoa(cell.ServicePort)}
	if redis := config.Server.Redis; redis != nil {
		image := cmp.Or(redis.Image, os.Getenv(RedisImageEnv), defaultRedisImage)
		if err := cluster.Apply(ctx, service(s.namespace.name, redisName, redisPort, redisPort), redisDeployment(s.namespace.name, image)); err != nil {
			return err
		}
		created, err := cluster.Client.CoreV1().Services(s.namespace.name).Get(ctx, redisName, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read the Service of Redis: %w", err)
		}
		deployed.Dependency = redisName
		config.RedisAddress = net.JoinHostPort(created.Spec.ClusterIP, strconv.Itoa(redisPort))
	}
	server, err := serverDeployment(s.namespace.name, s.session.image, config)
	if err != nil {
		return err
	}
	frontend := service(s.namespace.name, cell.ServerName, cell.ServicePort, cell.ServerPort)
	if s.mesh.Mode != "" { // spare a sidecar from guessing
		frontend.Spec.Ports[0].AppProtocol = new(config.Protocol.Traits().AppProtocol)
	}
	fitToCell(s.cell.Spec, frontend, &server.Spec.Template)
	if err := cluster.Apply(ctx, frontend, asKind(server, kindOf(config.Server))); err != nil {
		return err
	}
	if err := s.resolve(ctx, deployed); err != nil {
		return err
	}
	s.lint(ctx)
	return nil
}

func kindOf(server cell.Server) workload.Kind {
	return workload.Kind(cmp.Or(server.Controller, cell.Controllers[0]))
}

// asKind returns a controller of another kind for the same pods.
func asKind(d *appsv1.Deployment, kind workload.Kind) runtime.Object {
	switch kind {
	case workload.ReplicaSet:
		return &appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{
			Replicas: d.Spec.Replicas, MinReadySeconds: d.Spec.MinReadySeconds, Selector: d.Spec.Selector, Template: d.Spec.Template,
		}}
	case workload.ReplicationController:
		return &corev1.ReplicationController{ObjectMeta: d.ObjectMeta, Spec: corev1.ReplicationControllerSpec{
			Replicas: d.Spec.Replicas, MinReadySeconds: d.Spec.MinReadySeconds, Selector: d.Spec.Selector.MatchLabels, Template: &d.Spec.Template,
		}}
	}
	return d
}

// fitToCell gives the built-in server what its clients and its fault need.
func fitToCell(spec cell.Spec, frontend *corev1.Service, pods *corev1.PodTemplateSpec) {
	if spec.Clients.DNS {
		frontend.Spec.ClusterIP = corev1.ClusterIPNone
	}
	resources := &pods.Spec.Containers[0].Resources
	if spec.Traits().Does(faults.OpExhaust) {
		resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(cell.MemoryLimit.String())}
	}
	if !spec.Autoscales() {
		return
	}
	resources.Requests = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cell.AutoscaledCPU.String()), corev1.ResourceMemory: resource.MustParse(cell.AutoscaledMemory.String()),
	}
	// A second Service would double each change of the endpoints, and so delay kube-proxy.
	frontend.Spec.Ports[0].Name = "traffic"
	frontend.Spec.Ports = append(frontend.Spec.Ports, corev1.ServicePort{Name: "load", Port: cell.LoadPort})
	pods.Annotations = map[string]string{"prometheus.io/scrape": "true", "prometheus.io/port": strconv.Itoa(cell.LoadPort)}
}

func appLabels(name string) map[string]string { return map[string]string{"app": name} }

func service(namespace, name string, port, target int32) *corev1.Service {
	return &corev1.Service{ObjectMeta: labparts.Meta(namespace, name), Spec: corev1.ServiceSpec{
		Selector: appLabels(name),
		Ports:    []corev1.ServicePort{{Port: port, TargetPort: intstr.FromInt32(target)}},
	}}
}

func deployment(namespace, name string, replicas int, spec corev1.PodSpec) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: labparts.Meta(namespace, name), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(replicas)),
		Selector: &metav1.LabelSelector{MatchLabels: appLabels(name)},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: appLabels(name)}, Spec: spec},
	}}
}

func serverDeployment(namespace, image string, config wire.ServerConfig) (*appsv1.Deployment, error) {
	encoded, err := json.Marshal(config)
	if err != nil {
		return nil, fmt.Errorf("encode the server's settings: %w", err)
	}
	server := config.Server
	spec := labparts.PodSpec(image, labparts.RoleServer)
	labparts.MountNodeDir(&spec)
	spec.TerminationGracePeriodSeconds = new(wholeSeconds(server.Grace))
	spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector:  &metav1.LabelSelector{MatchLabels: appLabels(cell.ServerName)},
		MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
	}}

	container := &spec.Containers[0]
	container.Name = cell.ServerName
	container.Env = append(container.Env, corev1.EnvVar{Name: wire.ServerEnv, Value: string(encoded)})
	container.Ports = []corev1.ContainerPort{{ContainerPort: cell.ServerPort}}
	container.ReadinessProbe = probe("readiness", &server.Readiness, config.Protocol)
	container.LivenessProbe = probe("liveness", &server.Liveness, config.Protocol)
	container.StartupProbe = probe("startup", server.Startup, config.Protocol)
	if server.PreStop > 0 {
		container.Lifecycle = &corev1.Lifecycle{PreStop: preStop(server)}
	}
	d := deployment(namespace, cell.ServerName, server.Replicas, spec)
	d.Spec.MinReadySeconds = int32(wholeSeconds(server.MinReady))
	return d, nil
}

// preStop is the native sleep where the API takes it: whole seconds, within the grace period.
func preStop(server cell.Server) *corev1.LifecycleHandler {
	if server.PreStop%cell.Second == 0 && server.PreStop <= server.Grace {
		return &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: wholeSeconds(server.PreStop)}}
	}
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{wire.Binary, "sleep", server.PreStop.String()}}}
}

func probe(name string, settings *cell.Probe, protocol cell.Protocol) *corev1.Probe {
	if settings == nil {
		return nil
	}
	handler := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/" + name, Port: intstr.FromInt32(cell.ProbePort)}}
	if protocol == cell.GRPC {
		handler = corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: cell.ProbePort, Service: &name}}
	}
	return &corev1.Probe{
		ProbeHandler:     handler,
		PeriodSeconds:    int32(wholeSeconds(settings.Period)),
		TimeoutSeconds:   int32(wholeSeconds(settings.Timeout)),
		FailureThreshold: int32(settings.Threshold),
	}
}

func wholeSeconds(d cell.Duration) int64 { return int64(math.Ceil(d.Std().Seconds())) }

// redisDeployment runs on the control plane, where no fault of a node hits it.
func redisDeployment(namespace, image string) *appsv1.Deployment {
	return deployment(namespace, redisName, 1, corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(5)),
		NodeSelector:                  map[string]string{kube.ControlPlaneLabel: ""},
		Tolerations:                   labparts.TolerateEverything,
		Containers: []corev1.Container{{
			Name: redisName, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
			Command: []string{"redis-server", "--save", "", "--protected-mode", "no"},
			Ports:   []corev1.ContainerPort{{ContainerPort: redisPort}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(redisPort)}},
				PeriodSeconds: 1,
			},
		}},
	})
}
