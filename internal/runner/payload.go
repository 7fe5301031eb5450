package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/requestfile"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// readPayload reads what the clients are to send. A Secret is in namespace, unless it is named with another.
// The result stays apart from the cell, which goes into the record.
func (s *stage) readPayload(ctx context.Context, namespace string) (err error) {
	s.payload, err = requestfile.PayloadOf(s.cell.Spec.Clients, requestfile.Sources{
		Env: os.LookupEnv,
		Secret: func(name, key string) (string, error) {
			return readSecret(ctx, s.session.cluster.Client, namespace, name, key)
		},
	})
	return err
}

func readSecret(ctx context.Context, client kubernetes.Interface, namespace, name, key string) (string, error) {
	if other, own, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = other, own
	}
	secret, err := client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", fmt.Errorf("namespace %s has no Secret %q: for one in another, write NAMESPACE/NAME", namespace, name)
	} else if err != nil {
		return "", fmt.Errorf("read the Secret %q: %w", name, err)
	}
	value, found := secret.Data[key]
	if !found {
		return "", fmt.Errorf("the Secret %s has no key %q: it has %q", name, key, slices.Sorted(maps.Keys(secret.Data)))
	}
	return string(value), nil
}

// routedAs returns clients whose one request stands for the payload, for the choice among a proxy's rules.
func (s *stage) routedAs() cell.Clients {
	clients, m := s.cell.Spec.Clients, s.payload.Mix
	clients.Headers = s.payload.Headers
	if len(m.Requests) > 0 {
		busiest := slices.MaxFunc(m.Requests, func(a, b mix.Request) int { return a.Weight - b.Weight })
		clients.Headers, clients.Path = []string{"Host: " + m.Host}, string(busiest.Target[0].Fixed)
	}
	return clients
}

// fileHost is the host that the file of requests names, if any. A sidecar would route by it, maybe out of the cluster.
func (s *stage) fileHost() string {
	if s.course.sidecars {
		return ""
	}
	return s.payload.Mix.Host
}

// laden puts the payload into traffic that has been aimed.
func (s *stage) laden(traffic wire.Traffic) wire.Traffic {
	m := s.payload.Mix
	traffic.Clients.Headers, traffic.Body = s.payload.Headers, s.payload.Body
	if len(m.Requests) == 0 {
		return traffic
	}
	traffic.Mix, traffic.Seed, traffic.Clients.Path = slices.Clone(m.Requests), s.cell.Spec.Seed, "/"
	for i := range traffic.Mix {
		// A request has the mix's own host only if the user has set that header.
		if r := &traffic.Mix[i]; s.course.sidecars && r.Host != m.Host {
			r.Host = ""
		}
	}
	return traffic
}

// recordedMix is what a record may tell of the file of requests, or nil without one.
func (s *stage) recordedMix() *record.Mix {
	if len(s.payload.Mix.Requests) == 0 {
		return nil
	}
	recorded := &record.Mix{LeftOut: s.payload.LeftOut}
	for _, r := range s.payload.Mix.Requests {
		if named := (record.NamedRequest{Name: r.Name, Method: r.Method}); r.Weight > 0 && !slices.Contains(recorded.Requests, named) {
			recorded.Requests = append(recorded.Requests, named)
		}
	}
	return recorded
}

// tryEach sends each request of the file once, and names those that fail. The control's own traffic, in
// which there may have been trouble, has no time for the rare ones and does not have the slow one.
func (c control) tryEach(ctx context.Context, trouble *controlTrouble) error {
	requests, file := c.payload.Mix.Requests, c.cell.Spec.Clients.Requests
	if len(requests) == 0 {
		return nil
	}
	node, timeout := c.clients[0].node(), c.cell.Spec.Clients.Timeout
	if trouble != nil {
		if _, err := callAll(ctx, c.clients.conns(), wire.Pause, wire.None{}); err != nil {
			return err
		}
		node, timeout = trouble.node, 3*timeout // a queue needs time to empty
		trouble.summary += failedAmong(trouble.byName, requests, file)
	}
	limit := 2*orderLimit + time.Duration(len(requests))*timeout.Std()
	answers, err := callEach(ctx, limit, map[string]*wire.Conn{node: c.clients.conns()[node]}, wire.Try, func(string) cell.Duration { return timeout })
	failed := answers[node]
	if err != nil || len(failed) == 0 {
		return err
	}
	var text strings.Builder
	for _, f := range failed {
		fmt.Fprintf(&text, "\n  %s gave %s", requests[f.Request].Where(file), describeAnswer(f.Answer))
	}
	return fmt.Errorf("%s already fails with no fault:%s\n%s", c.workload.Ref(), &text, c.remedyFor(ctx, &requests[failed[0].Request], failed[0].Answer.Outcome))
}

// failedAmong names the request that failed most often, to follow a count of failures.
func failedAmong(failures map[string]int, requests []mix.Request, file string) string {
	worst := slices.MaxFunc(requests, func(a, b mix.Request) int { return cmp.Compare(failures[a.Name], failures[b.Name]) })
	if failures[worst.Name] == 0 {
		return ""
	}
	return fmt.Sprintf(", %d of them %s", failures[worst.Name], worst.Where(file))
}

func (c control) remedyFor(ctx context.Context, r *mix.Request, outcome lines.Outcome) string {
	switch {
	case r.Login && (outcome == lines.WrongBody || strings.HasPrefix(string(outcome), "status-4")):
		return "That is the login, so no other request was tried. Check its credentials, and what the others take from its answer"
	case outcome == "status-401" || outcome == "status-403":
		return "Check its token or cookie, which may have expired"
	case outcome == lines.WrongBody:
		return `Check its "# @contains"`
	case outcome == lines.Timeout:
		return `If it is only slow, raise --timeout or mark it "# @slow". ` + c.remedy(ctx, outcome)
	case outcome == "503" || strings.HasPrefix(string(outcome), "status-"):
		return `Mend it, leave it out with --exclude-request, or count that status as good with "# @accept" or --accept. It went to ` + c.course.name + " with the Host " + cmp.Or(r.Host, c.traffic(0).Host)
	}
	return c.remedy(ctx, outcome)
}
