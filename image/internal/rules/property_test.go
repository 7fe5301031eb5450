package rules

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Whatever commits came and however they crossed the first dump, the lines are the changes in order.
func TestLinesAreTheChangesInOrder(t *testing.T) {
	histories := rapid.SliceOfN(rapid.SliceOfDistinct(rapid.IntRange(1, 5), rapid.ID), 12, 12)
	for seed, p := range proxies {
		if !p.announces {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			p.start(t, shop, pods(shop, 8)...)
			want, script := []string{fmt.Sprint(pods(shop, 8))}, ""
			for _, numbers := range append(histories.Example(seed), []int{9}) {
				script += fmt.Sprintf("%s <<'END'\n%s\nEND\n", p.command(shop), p.script(shop, pods(shop, numbers...)))
				want = append(want, fmt.Sprint(pods(shop, slices.Sorted(slices.Values(numbers))...)))
			}
			want = slices.Compact(want)

			followers := []*nodetest.Lines{follow(t, shop)}
			t.Run("meanwhile", func(inner *testing.T) {
				written := make(chan struct{})
				go func() {
					defer close(written)
					for range 8 {
						var got nodetest.Lines
						if err := Follow(t.Context(), "worker", shop, got.Emit); err != nil {
							inner.Error(err)
							return
						}
						followers = append(followers, &got)
					}
				}()
				defer func() { <-written }()
				nodetest.Run(inner, "sh -e", script)
			})
			for i, got := range followers {
				nodetest.Find(t, got, func(line *lines.Rules) bool { return fmt.Sprint(line.Backends) == want[len(want)-1] })
				var said []string
				for _, line := range nodetest.All[*lines.Rules](got) {
					said = append(said, fmt.Sprint(line.Backends))
				}
				if len(said) > len(want) || !slices.Equal(said, want[len(want)-len(said):]) || i == 0 && len(said) < len(want) {
					t.Errorf("follower %d saw %v of %v", i, said, want)
				}
			}
		})
	}
}

// FuzzReaders gives the same bytes to each decoder. None may panic, loop or name an invalid backend.
func FuzzReaders(f *testing.F) {
	f.Add([]byte("[" + ciliumItem(shopFrontend, "active", "terminating") + "]"))
	entry := make([]byte, 184)
	copy(entry[88:], []byte{112, 0, 184, 0})
	copy(entry[112:], "\x48\x00DNAT")
	entry[112+extensionHead-1] = 1 // its revision
	f.Add(entry)
	nest := func(kind uint16, data ...[]byte) []byte {
		encoded, _ := netlink.MarshalAttributes([]netlink.Attribute{{Type: kind, Data: bytes.Join(data, nil)}})
		return encoded
	}
	for _, name := range []string{"payload", "cmp", "immediate", "lookup", "nat", "match", "target"} {
		expression := nest(1, nest(1, []byte(name)), nest(2, nest(1, []byte("DNAT")), nest(2, []byte{0, 0, 0, 2}), nest(3, make([]byte, 44))))
		f.Add(slices.Concat([]byte{unix.NFPROTO_IPV4, 0, 0, 0}, nest(1, []byte("nat")), nest(2, []byte("c")), nest(4, expression)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(backends []netip.AddrPort, err error) {
			if err == nil && slices.ContainsFunc(backends, func(b netip.AddrPort) bool { return !b.IsValid() }) {
				t.Errorf("got %v", backends)
			}
		}
		if services, err := ciliumServices(data); err == nil {
			check(ciliumBackends(services, shop))
		}
		for _, abi := range legacyABIs {
			if nat, err := abi.decode(data); err == nil {
				check(iptablesBackends(nat, shop))
			}
		}
		m := &mirror{table: newTable(), family: unix.NFPROTO_IPV4, name: "nat"}
		for _, kind := range []int{unix.NFT_MSG_NEWSET, unix.NFT_MSG_NEWSETELEM, unix.NFT_MSG_NEWRULE} {
			_ = m.apply([]netlink.Message{{Header: netlink.Header{Type: nftType(kind)}, Data: data}})
		}
		check(m.backendsBelow("c"))
	})
}
