package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// controlFor is how long a workload gets traffic with no fault.
	controlFor = 2 * time.Second
	// safeRate is the rate from which a higher one is reached by doubling. A flood would starve the lab too, which could then not stop it.
	safeRate = 250
	// coldFor is how long after it became ready a pod may still be unable to serve.
	coldFor = 45 * time.Second
)

// rate is that at which each client sends now.
func (s *stage) rate() float64 {
	return min(s.cell.Spec.Clients.Rate, cmp.Or(s.ceiling, math.Inf(1)))
}

// saturated says that the lab itself cannot keep up with the traffic.
func (s *stage) saturated(sign string) error {
	return fmt.Errorf("the host is saturated with no fault: at %g requests a second from each client, %s. Lower --rate, or free some CPU", s.rate(), sign)
}

// control makes sure that a workload serves the traffic with no fault.
// Otherwise its failures would be put down to the fault.
type control struct{ *stage }

func (c control) run(ctx context.Context) error {
	if err := c.way.learn(ctx); err != nil {
		return err
	}
	if !c.builtIn() {
		if warmup := c.cell.Spec.Workload.Warmup; warmup > 0 {
			c.report("warming up for " + warmup.String())
			if err := wait.Out(ctx, warmup.Std(), "the workload is warming up"); err != nil {
				return err
			}
		}
		c.report("control: traffic with no fault")
	}
	if err := c.flushHandshakes(ctx); err != nil {
		return err
	}
	trouble, err := c.rampUp(ctx)
	if err != nil {
		return err
	}
	if err := c.tryEach(ctx, trouble); err != nil || trouble == nil {
		return err
	}
	return c.explainControl(ctx, trouble)
}

// rampUp samples the traffic at each rate up to the cell's, and stops at the first trouble.
func (c control) rampUp(ctx context.Context) (*controlTrouble, error) {
	for {
		trouble, err := c.sample(ctx)
		// The lab's own parts have only just started, and a busy moment of the host passes. An overload lasts.
		if trouble != nil && (c.builtIn() || trouble.late) {
			trouble, err = c.sample(ctx)
		}
		if trouble != nil && !c.builtIn() && c.ceiling == safeRate {
			trouble, err = c.outlastColdStart(ctx, trouble)
		}
		if err != nil || trouble != nil && (!c.builtIn() || !trouble.rare) { // a cell may set up a race on purpose
			return trouble, err
		}
		if c.rate() == c.cell.Spec.Clients.Rate {
			c.ceiling = 0
			return nil, nil
		}
		c.ceiling *= 2
		c.report(fmt.Sprintf("control: %g requests a second from each client", c.rate()))
		if err := c.send(ctx); err != nil {
			return nil, err
		}
	}
}

// outlastColdStart samples again while a new pod may be ready too early. That flaw is for the runs to show, not for the control.
func (c control) outlastColdStart(ctx context.Context, trouble *controlTrouble) (*controlTrouble, error) {
	pods, err := c.session.cluster.Client.CoreV1().Pods(c.workload.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the pods of namespace %s: %w", c.workload.Namespace, err)
	}
	var warm time.Time
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if at := condition.LastTransitionTime.Add(coldFor); condition.Type == corev1.PodReady && kube.PodReady(&pod) && at.After(warm) {
				warm = at
			}
		}
	}
	defer wait.Begin(ctx, time.Until(warm), "requests fail with no fault, and a pod that has just become ready may not serve yet").End()
	// Rare failures twice in a row are no cold start, and more samples would miss them only by luck.
	for wasRare := false; trouble != nil && !trouble.rejected && !trouble.late && (!wasRare || !trouble.rare) && time.Now().Before(warm); {
		wasRare = trouble.rare
		if trouble, err = c.sample(ctx); trouble == nil && err == nil {
			c.report("control: requests failed at first, just after the pods became ready, and now succeed")
		}
	}
	return trouble, err
}

// sample lets the traffic flow for a while, and returns nil if all went well.
func (c control) sample(ctx context.Context) (*controlTrouble, error) {
	length := controlFor
	if !c.builtIn() { // its pods may differ
		length = max(length, c.timeForTraffic())
	}
	c.feed.begin()
	start, startErr := c.session.now(ctx)
	end, err := c.settleAfter(ctx, length, "the control is under way")
	run, _ := c.feed.end(record.Closing{}) // nothing was opened, so nothing is written
	if err := cmp.Or(startErr, err); err != nil {
		return nil, err
	}
	requests := slices.DeleteFunc(run.Requests, func(r lines.Request) bool { return r.T < start || r.T > end })
	// Clients that are far behind have not even reported on this time.
	if due := c.rate() * float64(len(c.clients)) * length.Seconds(); c.rate() >= safeRate && !c.streams() && float64(len(requests)) < due/2 {
		return &controlTrouble{summary: fmt.Sprintf("only %d of %.0f requests were made in time", len(requests), due), node: c.clients[0].node(), late: true}, nil
	}
	return assessControl(requests, c.cell.Spec.Clients.Timeout.Std()), nil
}

// controlTrouble is what went wrong with no fault.
type controlTrouble struct {
	summary string
	// byName counts the failures of each request of a file.
	byName map[string]int
	// node is that of a client which saw it.
	node string
	// slow says that requests were answered late or not at all, and none wrongly.
	slow bool
	// late says that the clients themselves fell behind their rate.
	late bool
	// rare says that fewer than one request in twenty failed.
	rare bool
	// rejected says that some answer put the blame on the request, which waiting will not change.
	rejected bool
}

// assessControl returns nil if the workload kept up. Besides failures it looks for a queue
// that grows, which would time requests out in the middle of a run.
func assessControl(requests []lines.Request, timeout time.Duration) *controlTrouble {
	outcomes, byName := map[lines.Outcome]int{}, map[string]int{}
	failures, node := 0, ""
	for _, request := range requests {
		if request.Outcome != lines.OK {
			outcomes[request.Outcome]++
			byName[request.Name]++
			failures, node = failures+1, request.Node
		}
	}
	if failures > 0 {
		var counts []string
		rejected := false
		for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
			rejected = rejected || strings.HasPrefix(string(outcome), "status-4")
			counts = append(counts, fmt.Sprintf("%d %s", outcomes[outcome], outcome))
		}
		return &controlTrouble{
			summary: fmt.Sprintf("%d of %d requests failed (%s)", failures, len(requests), strings.Join(counts, ", ")),
			byName:  byName, node: node, slow: outcomes[lines.Timeout] == failures, rare: 20*failures < len(requests), rejected: rejected,
		}
	}
	if len(requests) < 3 {
		return nil
	}
	slices.SortFunc(requests, func(a, b lines.Request) int { return cmp.Compare(a.T, b.T) })
	third := len(requests) / 3
	first, last := medianDuration(requests[:third]), medianDuration(requests[len(requests)-third:])
	if last > 2*first && last > millis(timeout)/10 {
		return &controlTrouble{
			summary: fmt.Sprintf("the median latency rose from %.0f ms to %.0f ms", first, last),
			node:    requests[0].Node, slow: true,
		}
	}
	// The judge would void every such run.
	if late := slices.DeleteFunc(slices.Clone(requests), func(r lines.Request) bool { return r.Late <= judge.Noise }); len(late) > len(requests)/4 {
		return &controlTrouble{
			summary: fmt.Sprintf("%d of %d requests left over %.0f ms late", len(late), len(requests), judge.Noise),
			node:    late[0].Node, late: true,
		}
	}
	return nil
}

func medianDuration(requests []lines.Request) float64 {
	durations := make([]float64, len(requests))
	for i, request := range requests {
		durations[i] = request.Duration
	}
	slices.Sort(durations)
	return durations[len(durations)/2]
}

// explainControl stops the traffic and asks once more, to tell overload from a wrong request and to show the answer.
func (c control) explainControl(ctx context.Context, trouble *controlTrouble) error {
	conns := c.clients.conns()
	if _, err := callAll(ctx, conns, wire.Pause, wire.None{}); err != nil {
		return err
	}
	// A queue needs time to empty.
	traffic := c.traffic(0)
	traffic.Clients.Timeout *= 3
	answer, err := wire.Call(ctx, conns[trouble.node], wire.Sample, traffic)
	if err != nil {
		return err
	}
	name := c.workload.Ref()
	if c.builtIn() {
		name = "the built-in server"
	}
	switch {
	case trouble.late:
		return c.saturated(trouble.summary)
	case answer.Outcome == lines.OK && (trouble.slow || c.builtIn()):
		return fmt.Errorf("%s is saturated with no fault: at %g requests a second from each client, %s. Lower --rate, or raise --timeout if it is only slow",
			name, c.rate(), trouble.summary)
	case answer.Outcome == lines.OK:
		return fmt.Errorf("%s already fails with no fault: %s, though one more succeeded. Check its logs; if it is overloaded lower --rate, and if it starts slowly set --warmup",
			name, trouble.summary)
	}
	return fmt.Errorf("%s already fails with no fault: %s. One more request to %s gave %s. %s",
		name, trouble.summary, traffic.Address, describeAnswer(answer), c.remedy(ctx, answer.Outcome))
}

func describeAnswer(answer wire.Answer) string {
	text := string(answer.Outcome)
	if answer.Error != "" {
		text += " (" + answer.Error + ")"
	}
	if body := strings.TrimSpace(answer.Body); body != "" {
		text += fmt.Sprintf(": %.200q", body)
	}
	return text
}

func (c control) remedy(ctx context.Context, outcome lines.Outcome) string {
	if c.course.remedy != "" {
		return c.course.remedy
	}
	switch outcome {
	case lines.Timeout, lines.Refused, lines.Unreachable:
		if policy := c.ingressPolicy(ctx); policy != "" {
			return fmt.Sprintf("NetworkPolicy %q limits who may reach its pods: let it admit pods labelled kubectl-lab/role=client from any namespace", policy)
		}
		return fmt.Sprintf("Check that the pods listen on port %s on all addresses, and not only on localhost", c.workload.Port.TargetPort.String())
	case lines.Reset, lines.Error, lines.Truncated:
		return "Check --protocol and --tls"
	}
	return "Set --path, --method, --header or --body to a request that works, or --accept to count this status as good"
}

// ingressPolicy names a NetworkPolicy that restricts traffic to the workload's pods, if there is one.
func (c control) ingressPolicy(ctx context.Context) string {
	policies, err := c.session.cluster.Client.NetworkingV1().NetworkPolicies(c.workload.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "" // it was only a hint
	}
	for _, policy := range policies.Items {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err == nil && slices.Contains(policy.Spec.PolicyTypes, "Ingress") && selector.Matches(labels.Set(c.workload.Template.Labels)) {
			return policy.Name
		}
	}
	return ""
}
