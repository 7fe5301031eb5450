package client

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// cache serves the three commands of memcached's text protocol that the client uses.
type cache struct {
	address string
	mu      sync.Mutex
	items   map[string]string
}

func serveCache(t testing.TB) *cache {
	c := &cache{items: map[string]string{}}
	c.address = serveRaw(t, func(_ int, conn net.Conn) {
		for input := bufio.NewScanner(conn); input.Scan(); {
			words := strings.Fields(input.Text())
			if words[0] == "set" {
				input.Scan()
			}
			_, _ = io.WriteString(conn, c.answer(words[0], words[1], input.Text())+"\r\n")
		}
	})
	return c
}

func (c *cache) answer(verb, key, data string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, found := c.items[key]
	switch {
	case verb == "set":
		c.items[key] = data
		return "STORED"
	case verb == "delete" && found:
		delete(c.items, key)
		return "DELETED"
	case verb == "delete":
		return "NOT_FOUND"
	case found:
		return fmt.Sprintf("VALUE %s 0 %d 1\r\n%s\r\nEND", key, len(value), value)
	}
	return "END"
}

// empty returns how many items it had.
func (c *cache) empty() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.items)
	return len(c.items)
}

// route starts traffic by a rule over one pool. The function that it returns changes the pool's pods.
func (r *rig) route(protocol cell.Protocol, rule cell.Rule, addresses ...string) (list func(...string)) {
	r.follow = func(_ context.Context, _ []wire.Scope, emit func(lines.Line)) error {
		list = func(addresses ...string) {
			slice := &lines.Slice{Namespace: "shop", Service: "cache"}
			for i, address := range addresses {
				at := netip.MustParseAddrPort(address)
				slice.Endpoints = append(slice.Endpoints, lines.Endpoint{Pod: fmt.Sprint("cache-", i), IP: at.Addr().String(), Port: int(at.Port()), Ready: true})
			}
			emit(slice)
		}
		list(addresses...)
		return nil
	}
	spec := trafficTo(addresses[0], protocol, 0)
	spec.Discovery = &wire.Discovery{Pools: []wire.Scope{{Namespace: "shop", Service: "cache"}}, Rule: &rule}
	must(r.t, r.start(spec))
	return list
}

var onePool = []cell.Rule{{Service: "shop/cache"}}

// nextRequests returns some that began after the call.
func (r *rig) nextRequests(n int) (later []*lines.Request) {
	now := clock.Now()
	eventually(r.t, "enough requests", func() bool {
		later = slices.DeleteFunc(r.requests(0), func(request *lines.Request) bool { return request.T <= now })
		return len(later) >= n
	})
	return later
}

func TestAnEmptiedPodCostsShardsItsKeysAndCopiesNone(t *testing.T) {
	for _, rule := range []cell.Rule{{Sharded: onePool}, {Replicated: onePool}} {
		r, caches := newRig(t), []*cache{serveCache(t), serveCache(t), serveCache(t)}
		r.route(cell.Memcached, rule, caches[0].address, caches[1].address, caches[2].address)
		order := func(work func(*keyspace, context.Context) error) { must(t, r.withKeys(work)(t.Context(), wire.None{})) }
		results := func() string {
			seen := map[string]bool{}
			for _, request := range r.nextRequests(60) {
				seen[fmt.Sprint(request.Outcome, " ", request.Cache)] = true
			}
			return strings.Join(slices.Sorted(maps.Keys(seen)), ", ")
		}

		order((*keyspace).fill)
		order((*keyspace).count)
		if got := results(); got != "ok deleted, ok hit, ok stored" {
			t.Errorf("%s, when full: %s", rule.Kind(), got)
		}
		caches[0].empty()
		if got := results(); got != "ok deleted, ok hit, ok miss, ok stored" {
			t.Errorf("%s, with one pod empty: %s", rule.Kind(), got)
		}
		order((*keyspace).count)
		before, after := emitted[*lines.Keys](r)[0], emitted[*lines.Keys](r)[1]
		lost, share := before.Held["cache-0"], 100
		if rule.Replicated != nil {
			lost, share = 0, 300
		}
		if held := after.Held["cache-1"]; before.Lost != 0 || after.Lost != lost || after.Held["cache-0"] != 0 || held < share-27 || held > share+27 {
			t.Errorf("%s: the keys went from %+v to %+v", rule.Kind(), before, after)
		}

		must(t, r.setPaused(true))
		r.settle(long)
		if order((*keyspace).clear); caches[1].empty() != 0 {
			t.Errorf("%s: keys are left behind", rule.Kind())
		}
	}
}

func TestAWriteFailsIfAnyCopyDoesAndAReadOnlyWithItsOwn(t *testing.T) {
	r, down := newRig(t), closedAddress(t)
	r.route(cell.Memcached, cell.Rule{Replicated: onePool}, serveCache(t).address, down)
	seen := map[string]bool{}
	for _, request := range r.requests(40) {
		seen[fmt.Sprint(request.Outcome, " ", request.Cache, " ", request.To == down)] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []string{"ok miss false", "refused  true"}) {
		t.Errorf("got %q", got)
	}
}

func TestAClientFollowsItsOwnViewOfThePool(t *testing.T) {
	_, first := serveHTTP(t, sayOK)
	_, second := serveHTTP(t, sayOK)
	r := newRig(t)
	list := r.route(cell.H2C, onePool[0], first, second)
	went := func() []string {
		seen := map[string]bool{}
		for _, request := range r.nextRequests(20) {
			seen[fmt.Sprint(request.Outcome, " ", request.To)] = true
		}
		return slices.Sorted(maps.Keys(seen))
	}
	if got := went(); len(got) != 2 || !slices.Contains(got, "ok "+second) {
		t.Errorf("with two pods: %q", got)
	}
	list(first)
	list(first)
	if got := went(); !slices.Equal(got, []string{"ok " + first}) {
		t.Errorf("with one pod: %q", got)
	}
	r.awaitCloses(1)
	list()
	if got := went(); !slices.Equal(got, []string{"unreachable "}) {
		t.Errorf("with none: %q", got)
	}
	if views := emitted[*lines.Pool](r); len(views) != 3 || !slices.Equal(views[1].Backends, []string{first}) || views[1].Node != "node-a" {
		t.Errorf("want a line for each change of the view, got %d", len(views))
	}
}

func TestAServerThatIsNoCacheFailsTheFill(t *testing.T) {
	_, address := serveHTTP(t, sayOK)
	r := newRig(t)
	r.route(cell.Memcached, onePool[0], address)
	if err := r.withKeys((*keyspace).fill)(t.Context(), wire.None{}); err == nil || !strings.Contains(err.Error(), "check that it is memcached") {
		t.Errorf("got %v", err)
	}
}

func TestAGRPCClientRecordsWhatItResolves(t *testing.T) {
	_, address := serveGRPC(t, func(context.Context) error { return nil })
	r := newRig(t)
	// The resolver answers an IP by itself, so no query leaves the test.
	spec := trafficTo(closedAddress(t), cell.GRPC, 0)
	spec.Discovery = &wire.Discovery{Pools: []wire.Scope{{Namespace: "shop", Service: "shop"}}, DNS: address}
	must(t, r.start(spec))
	if request := r.requests(1)[0]; request.Outcome != lines.OK || request.To != address {
		t.Errorf("got %+v", request)
	}
	eventually(t, "the resolution's line", func() bool {
		views := emitted[*lines.Pool](r)
		return len(views) == 1 && slices.Equal(views[0].Backends, []string{address})
	})
}
