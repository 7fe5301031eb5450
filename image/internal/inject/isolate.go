package inject

import (
	"errors"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
)

// planIsolate cuts the node's uplinks. Traffic within the node goes on, as it
// does in a lost zone: otherwise the kubelet would restart every pod with a liveness probe.
func planIsolate(s *site) (harm, error) {
	var uplinks []uint32
	err := s.ns.Do(func() (err error) {
		uplinks, err = findUplinks()
		return err
	})
	return &firewall{at: s, describe: describeDrops, build: func(t *table) {
		prerouting := t.chain("prerouting", nftables.ChainHookPrerouting)
		output := t.chain("output", nftables.ChainHookOutput)
		postrouting := t.chain("postrouting", nftables.ChainHookPostrouting)
		lose := t.lose(prerouting)
		for _, link := range uplinks {
			in := meta(expr.MetaKeyIIF, expr.CmpOpEq, native(link))
			out := meta(expr.MetaKeyOIF, expr.CmpOpEq, native(link))
			t.rule(prerouting, inbound, t.armed, in, count, discard)
			t.rule(output, outbound, t.armed, out, count, lose)
			// What gets this far is forwarded, and its sender learns nothing of a drop.
			t.rule(postrouting, outbound, t.armed, out, count, discard)
		}
	}}, err
}

// findUplinks returns the links that the container engine gave the node, which
// it names eth0 and so on, and any other with a default route.
func findUplinks() ([]uint32, error) {
	links, linksErr := netlink.LinkList()
	routes, routesErr := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err := errors.Join(linksErr, routesErr); err != nil {
		return nil, err
	}
	var uplinks []uint32
	for _, link := range links {
		attrs := link.Attrs()
		leadsOut := func(route netlink.Route) bool {
			return route.LinkIndex == attrs.Index && route.Gw != nil && (route.Dst == nil || route.Dst.IP.IsUnspecified())
		}
		if strings.HasPrefix(attrs.Name, "eth") || slices.ContainsFunc(routes, leadsOut) {
			uplinks = append(uplinks, uint32(attrs.Index))
		}
	}
	if len(uplinks) == 0 {
		return nil, errors.New("no link is named eth* or has a default route, so there is none to cut")
	}
	return uplinks, nil
}
