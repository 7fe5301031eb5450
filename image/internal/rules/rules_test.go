package rules

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

var (
	shop  = netip.MustParseAddrPort("10.96.7.7:80")
	shop6 = netip.MustParseAddrPort("[fd00:10:96::7]:80")
)

func follow(t testing.TB, service netip.AddrPort) *nodetest.Lines {
	t.Helper()
	var got nodetest.Lines
	if err := Follow(t.Context(), "worker", service, got.Emit); err != nil {
		t.Fatal(err)
	}
	return &got
}

// followHeld follows with a reader that stands still at its second line, as one without a CPU does.
func followHeld(t *testing.T) (got *nodetest.Lines, release func()) {
	t.Helper()
	got, held := new(nodetest.Lines), make(chan struct{})
	err := Follow(t.Context(), "worker", shop, func(line lines.Line) {
		got.Emit(line)
		if len(nodetest.All[lines.Line](got)) == 2 {
			<-held
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return got, func() { close(held) }
}

func wantBackends(t *testing.T, line *lines.Rules, want []netip.AddrPort) {
	t.Helper()
	if fmt.Sprint(line.Backends) != fmt.Sprint(want) || line.Backends == nil || line.Node != "worker" {
		t.Errorf("got %q on %q, want %v", line.Backends, line.Node, want)
	}
}

func TestFollowsEachChange(t *testing.T) {
	for _, p := range proxies {
		for _, service := range []netip.AddrPort{shop, shop6} {
			t.Run(p.name+" "+service.String(), func(t *testing.T) {
				p.start(t, service, pods(service, 1, 2)...)
				if name, err := Dataplane(); name != p.dataplane {
					t.Errorf("the dataplane is %q, %v", name, err)
				}
				if err := CommitStamps(); strings.Contains(fmt.Sprint(err), "iptables-legacy") == p.announces {
					t.Errorf("of the stamps it says: %v", err)
				}
				got := follow(t, service)
				first := nodetest.All[*lines.Rules](got)
				if len(first) != 1 || first[0].Prev != nil {
					t.Fatalf("on return there are the lines %v, want one first reading", first)
				}
				wantBackends(t, first[0], pods(service, 1, 2))

				p.sync(t, service, pods(service, 1, 2)...) // no change, so no line
				for i, numbers := range [][]int{{2}, {}, {2, 3, 4}} {
					before := clock.Now()
					p.sync(t, service, pods(service, numbers...)...)
					after := clock.Now()
					line := nodetest.Await[*lines.Rules](t, got, i+2)[i+1]
					wantBackends(t, line, pods(service, numbers...))
					if line.T < before || *line.Prev > after || (*line.Prev == line.T) != p.announces {
						t.Errorf("a change between %v and %v is stamped (%v, %v]", before, after, *line.Prev, line.T)
					}
				}
				if failures := nodetest.All[*lines.RulesFailure](got); len(failures) > 0 {
					t.Error(failures[0].Why)
				}
			})
		}
	}
}

func TestEachChangeBearsItsOwnCommitsStampHoweverLateItIsRead(t *testing.T) {
	for _, p := range proxies {
		if !p.announces {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			p.start(t, shop, pods(shop, 1)...)
			if err := CommitStamps(); err != nil {
				t.Skipf("needs BPF: %v", err)
			}
			got, release := followHeld(t)
			steps := [][]int{{1, 2}, {2}, {2, 3}, {3}}
			var spans [][2]float64
			for _, numbers := range steps {
				before := clock.Now()
				p.sync(t, shop, pods(shop, numbers...)...)
				spans = append(spans, [2]float64{before, clock.Now()})
				nodetest.Run(t, "nft add table ip other ; add chain ip other c ; delete table ip other", "")
			}
			release()
			for i, line := range nodetest.Await[*lines.Rules](t, got, 1+len(steps))[1:] {
				wantBackends(t, line, pods(shop, steps[i]...))
				if line.T < spans[i][0] || line.T > spans[i][1] {
					t.Errorf("change %d was made in %v and stamped %v", i, spans[i], line.T)
				}
			}
		})
	}
}

func TestLostNotificationsWidenTheStamp(t *testing.T) {
	p := proxies[0]
	p.start(t, shop, pods(shop, 1)...)
	usual := eventBuffer
	eventBuffer = 64 << 10
	t.Cleanup(func() { eventBuffer = usual })
	got, release := followHeld(t)
	p.sync(t, shop, pods(shop, 2)...)
	nodetest.Await[*lines.Rules](t, got, 2)

	nodetest.Run(t, "nft -f -", "add table ip other\nadd chain ip other c\n"+strings.Repeat("add rule ip other c counter\n", 1000))
	before := clock.Now()
	p.sync(t, shop, pods(shop, 3)...)
	after := clock.Now()
	release()
	line := nodetest.Await[*lines.Rules](t, got, 3)[2]
	wantBackends(t, line, pods(shop, 3))
	if *line.Prev > before || line.T < after {
		t.Errorf("a change lost between %v and %v is stamped (%v, %v]", before, after, *line.Prev, line.T)
	}
	p.sync(t, shop, pods(shop, 4)...)
	if line := nodetest.Await[*lines.Rules](t, got, 4)[3]; *line.Prev != line.T {
		t.Errorf("the next change is stamped (%v, %v], want its commit", *line.Prev, line.T)
	}
}

func TestRulesNotUnderstoodAreNoEmptyService(t *testing.T) {
	const chain = "ip kube-proxy service-3-default/shop/tcp/http"
	for want, damage := range map[string]string{
		"leads to no DNAT":          "flush chain " + chain,
		"names no address and port": "add rule " + chain + " dnat to ip saddr",
		"has no map service-ips":    "delete table ip kube-proxy",
	} {
		t.Run(want, func(t *testing.T) {
			p := proxies[3]
			p.start(t, shop, pods(shop, 1)...)
			got := follow(t, shop)
			nodetest.Run(t, "nft -f -", damage)
			if why := nodetest.Await[*lines.RulesFailure](t, got, 1)[0].Why; !strings.Contains(why, want) {
				t.Errorf("the failure says %q", why)
			}
			p.sync(t, shop, pods(shop, 1)...)
			wantBackends(t, nodetest.Await[*lines.Rules](t, got, 2)[1], pods(shop, 1))
		})
	}
}

func TestANodeWithoutRulesIsRefused(t *testing.T) {
	nodetest.Need(t)
	if err := Follow(t.Context(), "worker", shop, nil); !errors.Is(err, ErrNoDataplane) {
		t.Errorf("got %v", err)
	}
}
