package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// part is a pod of the lab. Its labd has the real protocol, and simulated senses.
type part struct {
	*sim
	pod        *corev1.Pod
	role, node string
	// labd is nil while the container does not run.
	labd *labd
	// tamper, if it is set, changes what labd sends.
	tamper func(message []byte) []byte
}

// labd is one life of a part's process.
type labd struct {
	life   context.Context
	end    context.CancelFunc
	log    *wire.Log
	server *wire.Server
	// active says that it has been told to watch, to observe or to send.
	active bool
	// deaf says that it answers orders and sees nothing more, as when a watch hangs.
	deaf bool
	// stalledUntil is when the process runs again.
	stalledUntil time.Time
	// backlog is what it will then see, and stamp late.
	backlog []lines.Line
	// cuts end its streams.
	cuts []context.CancelFunc
	// stopTraffic is a client's.
	stopTraffic context.CancelFunc
}

func partPod(role, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: labparts.Meta(labparts.Namespace, role+"-"+node), Spec: labparts.PodSpec(simImage, role)}
	pod.Labels[labparts.RoleLabel], pod.Spec.NodeName = role, node
	return pod
}

func setReady(pod *corev1.Pod, ready bool) {
	pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, nil
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	}
}

func (s *sim) addPart(pod *corev1.Pod) {
	p := &part{sim: s, pod: pod, role: pod.Labels[labparts.RoleLabel], node: pod.Spec.NodeName}
	pod.UID, pod.Status.PodIP = types.UID(fmt.Sprint(s.random.Uint32())), fmt.Sprint("10.0.1.", s.random.IntN(250))
	s.parts[objectKey{"pods", pod.Namespace, pod.Name}] = p
	p.start()
}

// partOn returns nil while the part has no pod.
func (s *sim) partOn(role, node string) *part {
	for _, p := range s.parts {
		if p.role == role && p.node == node {
			return p
		}
	}
	return nil
}

func (s *sim) watcher() *part          { return s.partOn(labparts.RoleWatcher, simNodes[0]) }
func (s *sim) agent(node string) *part { return s.partOn(labparts.RoleAgent, node) }

func (p *part) start() {
	l := &labd{log: wire.NewLog(p.role + "/" + p.node), stopTraffic: func() {}}
	l.life, l.end = context.WithCancel(p.t.Context())
	l.server = wire.NewServer(l.log, p.now)
	p.labd = l
	p.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: p.role, ContainerID: fmt.Sprint("containerd://", p.random.Uint32())}}
	setReady(p.pod, true)
	p.store("pods", p.pod)

	switch p.role {
	case labparts.RoleWatcher:
		handle(p, wire.Watch, p.watch)
	case labparts.RoleAgent:
		handle(p, wire.Describe, func(wire.None) wire.NodeInfo { return wire.NodeInfo{Dataplane: "iptables", CPUs: 8} })
		handle(p, wire.Observe, func(service wire.Service) (none wire.None) {
			l.active = service != wire.Service{}
			p.observe(p.shop.rules(p.node, nil))
			return none
		})
		accept(p, wire.Track)
		accept(p, wire.FollowHops)
		accept(p, wire.FlushCalls)
		accept(p, wire.FlushHandshakes)
		accept(p, wire.Leftovers)
	case labparts.RoleClient:
		var started wire.Traffic
		handle(p, wire.Try, func(cell.Duration) []wire.Failed { return tryMix(started) })
		handle(p, wire.Start, func(traffic wire.Traffic) wire.None { started = traffic; return p.startTraffic(traffic) })
		handle(p, wire.Pause, func(none wire.None) wire.None { l.active = false; return none })
		handle(p, wire.Resume, func(none wire.None) wire.None { l.active = true; return none })
		handle(p, wire.Sample, func(wire.Traffic) (answer wire.Answer) { _, answer.Outcome = p.shop.answer(0); return answer })
		accept(p, wire.Settle) // requests take no time
		accept(p, wire.Hold)
		accept(p, wire.Release)
	}
}

func handle[A, R any](p *part, method wire.Method[A, R], do func(A) R) {
	l := p.labd
	wire.Handle(l.server, method, func(_ context.Context, args A) (result R, _ error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.labd != l {
			return result, errors.New("this labd has ended") // which nobody hears
		}
		return do(args), nil
	})
}

func accept[A, R any](p *part, method wire.Method[A, R]) {
	handle(p, method, func(A) (nothing R) { return nothing })
}

func (p *part) kill() {
	if p.labd != nil {
		p.labd.end()
		p.labd = nil
	}
}

func (p *part) stall(d time.Duration) {
	p.labd.stalledUntil = time.Now().Add(d)
	p.after(d, func() { p.observe() })
}

func (p *part) awaitRunning(ctx context.Context, l *labd) {
	p.mu.Lock()
	left := time.Until(l.stalledUntil)
	p.mu.Unlock()
	if left > 0 {
		_ = wait.For(ctx, left)
	}
}

// restart kills the process, and has the kubelet start another after a while.
func (p *part) restart(after time.Duration) {
	p.kill()
	setReady(p.pod, false)
	p.store("pods", p.pod)
	p.after(after, func() {
		if p.partOn(p.role, p.node) == p {
			p.start()
		}
	})
}

func (p *part) deletePod() { p.deleted(objectKey{"pods", p.pod.Namespace, p.pod.Name}) }

// observe emits lines if the part is there and has been told to.
func (p *part) observe(seen ...lines.Line) {
	if p == nil || p.labd == nil || !p.labd.active || p.labd.deaf {
		return
	}
	if l := p.labd; time.Now().Before(l.stalledUntil) {
		l.backlog = append(l.backlog, seen...)
		return
	}
	seen, p.labd.backlog = append(p.labd.backlog, seen...), nil
	for _, line := range seen {
		line.Header().T = p.now()
		p.labd.log.Emit(line)
	}
}

func (p *part) watch(scopes []wire.Scope) (none wire.None) {
	p.labd.active = len(scopes) > 0
	for _, node := range simNodes {
		p.observe(&lines.Node{Name: node, Ready: true})
	}
	for _, pod := range p.shop.pods {
		p.observe(new(pod.Pod))
	}
	p.observe(p.shop.slice())
	return none
}

func (p *part) startTraffic(traffic wire.Traffic) (none wire.None) {
	l := p.labd
	l.stopTraffic()
	var flowing context.Context
	flowing, l.stopTraffic = context.WithCancel(l.life)
	l.active = true
	go func() {
		for n := 0; wait.For(flowing, duration(1000/traffic.Clients.Rate)) == nil; n++ {
			due := time.Now()
			p.awaitRunning(flowing, l)
			p.mu.Lock()
			if p.labd == l && l.active {
				backend, outcome := p.shop.answer(n)
				if p.shop.busiest = max(p.shop.busiest, traffic.Clients.Rate); traffic.Clients.Rate > shopCapacity {
					outcome = lines.Timeout
				}
				p.observe(&lines.Request{Duration: 1, Late: millis(time.Since(due)), Outcome: outcome, Client: p.pod.Name, Node: p.node, Backend: backend})
			}
			p.mu.Unlock()
		}
	}()
	return none
}

// exec is "labd attach".
func (s *sim) exec(_ context.Context, namespace, pod, _ string, _ ...string) (io.ReadWriteCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.parts[objectKey{"pods", namespace, pod}]
	if p == nil || p.labd == nil {
		return nil, errors.New("container not found")
	}
	life, end := context.WithCancel(p.labd.life)
	orders, replies := make(chan []byte, 256), make(chan []byte, 256)
	l := p.labd
	l.cuts = append(l.cuts, end)
	go l.server.Serve(life, &pipe{life: life, end: end, in: orders, out: replies, pass: func(order []byte) []byte {
		p.awaitRunning(life, l)
		return order
	}})
	return &pipe{life: life, end: end, in: replies, out: orders, pass: p.pass}, nil
}

// pipe is one end of a stream. It has a buffer, as a socket does, and carries whole messages.
type pipe struct {
	life    context.Context
	end     context.CancelFunc
	in, out chan []byte
	unread  []byte
	// pass sees each message before it is read.
	pass func([]byte) []byte
}

func (p *pipe) Read(into []byte) (int, error) {
	for len(p.unread) == 0 {
		select {
		case p.unread = <-p.in:
		case <-p.life.Done():
		}
		if p.life.Err() != nil {
			return 0, io.EOF
		}
		p.unread = p.pass(p.unread)
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *part) pass(message []byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tamper != nil {
		return p.tamper(message)
	}
	return message
}

// mangleBatch changes the next batch of lines that the part sends.
func (p *part) mangleBatch(change func(batch []byte) []byte) {
	p.tamper = func(message []byte) []byte {
		if !bytes.HasPrefix(message, []byte(`{"lines"`)) {
			return message
		}
		p.tamper = nil
		return change(message)
	}
}

func (p *pipe) Write(message []byte) (int, error) {
	select {
	case p.out <- bytes.Clone(message):
		return len(message), nil
	case <-p.life.Done():
		return 0, io.ErrClosedPipe
	}
}

func (p *pipe) Close() error {
	p.end()
	return nil
}
