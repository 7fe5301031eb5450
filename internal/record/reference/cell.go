package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// referenceCell is a cell as the reference writes it. See schema for the tags.
type referenceCell struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Template string `json:"template" enum:"T07|T15|T18"`
	Stack    string `json:"stack,omitzero" enum:"service|grpc"`
	Mesh     struct {
		Flavor  string            `json:"flavor" enum:"sidecar|ambient"`
		Mode    string            `json:"mode" enum:"sidecar|ambient"`
		Ztunnel map[string]string `json:"ztunnel,omitzero"`
	} `json:"mesh,omitzero"`
	Substitutes *string          `json:"substitutes"`
	Mode        string           `json:"mode" enum:"iptables|ipvs|nftables|cilium"`
	Workers     count            `json:"workers"`
	Trigger     referenceTrigger `json:"trigger"`
	Pod         struct {
		Replicas  count           `json:"replicas"`
		Grace     quantity        `json:"grace"`
		PreStop   quantity        `json:"preStop"`
		Readiness referenceProbe  `json:"readiness"`
		Liveness  referenceProbe  `json:"liveness"`
		Startup   *referenceProbe `json:"startup"`
	} `json:"pod"`
	Declaration *referenceDeclaration `json:"declaration"`
	Workload    struct {
		Every        quantity `json:"every"`
		Timeout      quantity `json:"timeout"`
		Connections  *count   `json:"connections,omitzero"`
		OnTarget     count    `json:"onTarget,omitzero"`
		SessionCheck *struct {
			Idle    extent   `json:"keepalive_time"`
			Timeout quantity `json:"keepalive_timeout"`
		} `json:"sessionCheck,omitzero"`
	} `json:"workload"`
	Prediction referencePrediction `json:"prediction"`
	Calibrates bool                `json:"calibrates"`
	Runs       count               `json:"runs"`
}

type referenceProbe struct {
	Period    quantity `json:"period"`
	Threshold count    `json:"threshold"`
	Timeout   quantity `json:"timeout"`
}

func (p referenceProbe) convert() cell.Probe {
	return cell.Probe{Period: p.Period.duration(), Threshold: int(p.Threshold), Timeout: p.Timeout.duration()}
}

type referenceTrigger struct {
	Kind      string   `json:"kind" enum:"pod-deletion|rolling-update|node-drain|scale-in|crash|liveness-restart|freeze-process|rst|blackhole|peer-gone-without-close|app-stall|rollout|cpu-throttle|authorization-policy|idle|ztunnel-restart|certificate-expiry|cannot-serve|zone-loss|latency"`
	Hold      quantity `json:"hold,omitzero"`
	Lead      quantity `json:"lead,omitzero"`
	Middlebox quantity `json:"middlebox,omitzero"`
	Delay     quantity `json:"delay,omitzero"`
	CPUMax    struct {
		Quota  microAmount `json:"quota"`
		Period microAmount `json:"period"`
	} `json:"cpuMax,omitzero"`
	Account   string `json:"account,omitzero"`
	Retries   count  `json:"retries,omitzero"`
	Quiet     bool   `json:"quiet,omitzero"`
	Close     bool   `json:"close,omitzero"`
	Partition bool   `json:"partition,omitzero"`
	Serves    bool   `json:"serves,omitzero"`
	Flaps     []struct {
		Rest quantity `json:"rest"`
		Hold quantity `json:"hold"`
	} `json:"flaps,omitzero"`
}

type referenceDeclaration struct {
	Poll struct {
		Interval quantity `json:"interval"`
		Jitter   float64  `json:"jitter"`
		Timeout  quantity `json:"timeout"`
	} `json:"poll"`
	Readiness         referenceLatch `json:"readiness"`
	Liveness          referenceLatch `json:"liveness"`
	Startup           quantity       `json:"startup"`
	CooperativeWindow extent         `json:"cooperativeWindow"`
	Phases            []phase        `json:"phases"`
	Couplings         []struct {
		From   string `json:"from" enum:"readiness|liveness"`
		To     string `json:"to" enum:"readiness|liveness"`
		Effect string `json:"effect" enum:"fails"`
	} `json:"couplings"`
	Redis *struct {
		Gates  *string `json:"gates" enum:"readiness|liveness"`
		Misses count   `json:"misses"`
		Knobs  struct {
			RequestTimeout quantity `json:"request_timeout"`
		} `json:"knobs"`
	} `json:"redis"`
	Flag     *string `json:"flag" enum:"readiness|liveness"`
	Watchdog *struct {
		Tick      quantity `json:"tick"`
		Threshold quantity `json:"threshold"`
	} `json:"watchdog"`
	LameDuck   *bool  `json:"lameDuck,omitzero"`
	SharedGate bool   `json:"sharedGate,omitzero"`
	Protocol   string `json:"protocol,omitzero" enum:"http/1.1|h2c"`
}

// referenceLatch has two forms that use the same keys: they hold counts when it debounces, and else times.
type referenceLatch struct {
	Type         string   `json:"type" enum:"debounce|window"`
	Interval     quantity `json:"interval" of:"debounce"`
	FailAfter    any      `json:"failAfter"`
	RecoverAfter any      `json:"recoverAfter,omitzero"`
}

type referenceBand struct {
	Lo amount `json:"lo"`
	Hi amount `json:"hi"`
}

func (b *referenceBand) convert() *cell.Band {
	if b == nil {
		return nil
	}
	return &cell.Band{Lo: cell.Seconds(b.Lo), Hi: cell.Seconds(b.Hi)}
}

type referenceEdge struct {
	From cell.Ref      `json:"from" enum:"deletion|intake|fault|resume|heal|restart"`
	Band referenceBand `json:"band"`
}

func (e *referenceEdge) convert() *cell.Edge {
	if e == nil {
		return nil
	}
	return &cell.Edge{From: e.From, Band: *e.Band.convert()}
}

type referencePrediction struct {
	Kind       cell.PredictionKind `json:"kind" enum:"none|window|removal|leaves|restarts|stays|stalls|ends|measured"`
	Backlog    any                 `json:"backlog" refuse:""`
	Permits    any                 `json:"permits" refuse:""`
	Why        string              `json:"why"`
	Outcomes   []lines.Outcome     `json:"outcomes,omitzero" of:"none|window"`
	Nodes      string              `json:"nodes" of:"window" enum:"all|paused"`
	Start      *referenceEdge      `json:"start" of:"window"`
	End        *referenceEdge      `json:"end" of:"window"`
	Certain    bool                `json:"certain" of:"window"`
	AfterReset *struct {
		Life    amount        `json:"life"`
		Outcome lines.Outcome `json:"outcome"`
	} `json:"afterReset,omitzero" of:"window"`
	Each        bool                 `json:"each,omitzero" of:"window"`
	Propagation *referenceBand       `json:"propagation,omitzero" of:"window"`
	Flaps       bool                 `json:"flaps,omitzero" of:"window|removal"`
	Band        *referenceBand       `json:"band" of:"removal|leaves|restarts|ends"`
	Window      *referencePrediction `json:"window,omitzero" of:"removal|leaves|ends"`
	Failures    *referencePrediction `json:"failures,omitzero" of:"stays"`
	From        cell.Ref             `json:"from" of:"ends" enum:"deletion|intake|fault|resume|heal|restart"`
	Of          string               `json:"of,omitzero" of:"ends" enum:"socket|tunnel"`
	Answer      *referenceBand       `json:"answer,omitzero" of:"ends"`
}

func (p *referencePrediction) convert() *cell.Prediction {
	if p == nil {
		return nil
	}
	ours := &cell.Prediction{
		Kind: p.Kind, Why: p.Why, Outcomes: p.Outcomes,
		Start: p.Start.convert(), End: p.End.convert(), Propagation: p.Propagation.convert(),
		PausedOnly: p.Nodes == "paused", Certain: p.Certain, Each: p.Each, Flaps: p.Flaps,
		Band: p.Band.convert(), From: p.From, Tunnel: p.Of == "tunnel", Answer: p.Answer.convert(),
		Failures: cmp.Or(p.Window, p.Failures).convert(),
	}
	if p.AfterReset != nil {
		ours.AfterReset = &cell.AfterReset{Life: cell.Seconds(p.AfterReset.Life), Outcome: p.AfterReset.Outcome}
	}
	return ours
}

// header converts the cell to the nearest one of ours, and notes what is lost on the way.
func (c *referenceCell) header(format string) *record.Header {
	ours := cell.New(c.Name)
	origin, policy := &losses{}, Policy
	spec, server := &ours.Spec, ours.Spec.Server
	spec.Cluster = cell.Cluster{Dataplane: c.Mode, Workers: int(c.Workers), Mesh: c.Mesh.Mode}
	spec.Fault, spec.Expect, spec.Calibrates, spec.Runs = c.fault(), c.Prediction.convert(), c.Calibrates, int(c.Runs)

	server.Replicas, server.Grace, server.PreStop = int(c.Pod.Replicas), c.Pod.Grace.duration(), c.Pod.PreStop.duration()
	server.Readiness, server.Liveness = c.Pod.Readiness.convert(), c.Pod.Liveness.convert()
	if c.Pod.Startup != nil {
		server.Startup = new(c.Pod.Startup.convert())
	}
	policy.Sessions = c.convertClients(&spec.Clients)
	if c.Declaration != nil {
		c.Declaration.convert(server, origin)
	} else {
		server.Shutdown.Hold = 0 // its gRPC server stops at the signal
	}
	origin.drop(c.Mesh.Ztunnel != nil, "mesh.ztunnel")

	container := record.Container{Name: cell.ServerName, PreStopSleep: server.PreStop, Readiness: &server.Readiness, Liveness: &server.Liveness}
	if server.PreStop > 0 {
		container.PreStop = "sleep"
	}
	return &record.Header{
		Format: format, Cell: ours, Policy: policy, LeftOut: *origin,
		Cluster: record.Cluster{Dataplane: c.Mode, Mesh: c.Mesh.Mode},
		Subject: record.Subject{
			Workload: "deploy/" + cell.ServerName, Selector: map[string]string{"app": cell.ServerName},
			Service: cell.ServerName, Port: cell.ServicePort, Replicas: server.Replicas, Grace: server.Grace,
			Container: cell.ServerName, Containers: []record.Container{container},
		},
	}
}

// losses names the settings that have no counterpart in our cell.
type losses []string

func (l *losses) drop(lost bool, setting string) {
	if lost {
		*l = append(*l, setting)
	}
}

func (c *referenceCell) fault() faults.Spec {
	t := c.Trigger
	fault := faults.Spec{
		Kind: t.Kind, Duration: t.Hold.duration(), Lead: t.Lead.duration(), Delay: t.Delay.duration(),
		CPUQuota: quantity(t.CPUMax.Quota).duration(), CPUPeriod: quantity(t.CPUMax.Period).duration(),
		Quiet: t.Quiet, Retries: int(t.Retries), Middlebox: t.Middlebox.duration(), Serves: t.Serves,
		Account: t.Account, Close: t.Close,
	}
	for _, flap := range t.Flaps {
		fault.Flaps = append(fault.Flaps, faults.Flap{Rest: flap.Rest.duration(), Duration: flap.Hold.duration()})
	}
	// The reference chooses what a fault hits by the cell's template.
	cutsPackets := t.Kind == "blackhole" || t.Kind == "rst"
	switch {
	case t.Kind == "freeze-process" && c.Template != "T18":
		fault.Of = "kube-proxy"
	case cutsPackets && t.Partition:
		fault.Of = "target"
	case cutsPackets && c.Template != "T18":
		fault.Of = "replicas"
	}
	return fault
}

func (c *referenceCell) convertClients(clients *cell.Clients) (sessions *int) {
	w := c.Workload
	if w.Every.duration() > 0 {
		clients.Rate = math.Round(1e6/float64(w.Every)) / 1e6
	}
	clients.Timeout, clients.OnTarget, clients.Connections = w.Timeout.duration(), int(w.OnTarget), int(orZero(w.Connections))
	if w.Connections != nil {
		sessions = new(clients.Connections)
	}
	if c.Stack == "grpc" {
		clients.Protocol = cell.GRPC
	} else if c.Declaration != nil && c.Declaration.Protocol == "h2c" {
		clients.Protocol = cell.H2C
	}
	if check := w.SessionCheck; check != nil {
		clients.SessionCheck = &cell.SessionCheck{Idle: quantity(check.Idle).duration(), Timeout: check.Timeout.duration()}
	}
	return sessions
}

func (d *referenceDeclaration) convert(server *cell.Server, origin *losses) {
	health := &server.Health
	health.Interval, health.Jitter, health.Timeout = d.Poll.Interval.duration(), d.Poll.Jitter, d.Poll.Timeout.duration()
	health.SharedGate, health.Watchdog = d.SharedGate, orZero(d.Watchdog).Threshold.duration()
	server.LameDuck = d.LameDuck == nil || *d.LameDuck

	failAfter, counts := d.Readiness.FailAfter.(float64)
	recoverAfter, _ := d.Readiness.RecoverAfter.(float64)
	if origin.drop(!counts, "declaration.readiness"); counts {
		health.UnreadyAfter, health.ReadyAfter = int(failAfter), int(recoverAfter)
	}
	if seconds, err := checkQuantity(d.Liveness.FailAfter, false, ""); err == nil {
		health.DeadAfter = quantity(seconds).duration()
	} else if failAfter, _ := d.Liveness.FailAfter.(float64); failAfter <= 1 {
		health.DeadAfter = 0
	} else {
		origin.drop(true, "declaration.liveness")
	}

	health.DeadImpliesUnready = false
	for _, coupling := range d.Couplings {
		health.DeadImpliesUnready = health.DeadImpliesUnready || coupling.From == "liveness" && coupling.To == "readiness"
		health.UnreadyImpliesDead = health.UnreadyImpliesDead || coupling.From == "readiness" && coupling.To == "liveness"
	}
	stage := func(name string) cell.Duration {
		if i := slices.IndexFunc(d.Phases, func(p phase) bool { return p.Stage == name }); i >= 0 {
			return d.Phases[i].Time.duration()
		}
		return 0
	}
	server.Shutdown = cell.Shutdown{Hold: stage("fail readiness"), Drain: stage("drain")}
	if d.Redis != nil {
		server.Redis = &cell.Redis{Gates: orZero(d.Redis.Gates) == "readiness", Timeout: d.Redis.Knobs.RequestTimeout.duration()}
		origin.drop(orZero(d.Redis.Gates) == "liveness", "declaration.redis.gates")
		origin.drop(true, "declaration.redis.knobs, apart from request_timeout")
	}
}
