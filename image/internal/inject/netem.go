package inject

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
)

// The lab's qdiscs: a prio at the root, whose second band leads to netem. A
// packet takes that band only if a rule sets its priority to the band's handle.
var (
	prioHandle  = netlink.MakeHandle(0x6c61, 0)
	slowBand    = netlink.MakeHandle(0x6c61, 2)
	netemHandle = netlink.MakeHandle(0x6c62, 0)
)

// drainLimit is how long an undo waits for delayed packets before it drops them.
const drainLimit = 2 * time.Second

// noteLinks notes the pod's links. The kernel changes a txqueuelen of 0 when a link gets a qdisc.
func noteLinks(s *site) error {
	return s.ns.Do(func() error {
		links, err := netlink.LinkList()
		s.QueueLengths = map[string]int{}
		for _, link := range links {
			if attrs := link.Attrs(); attrs.Flags&net.FlagUp != 0 && attrs.Flags&net.FlagLoopback == 0 {
				s.QueueLengths[attrs.Name] = attrs.TxQLen
			}
		}
		return err
	})
}

// eachLink visits those of the noted links that are still there, inside the pod's namespace.
func eachLink(s *site, visit func(link netlink.Link, qdiscs []netlink.Qdisc) error) error {
	return s.ns.Do(func() error {
		links, err := netlink.LinkList()
		for _, link := range links {
			if _, noted := s.QueueLengths[link.Attrs().Name]; noted {
				qdiscs, listErr := netlink.QdiscList(link)
				err = errors.Join(err, listErr, visit(link, qdiscs))
			}
		}
		return err
	})
}

type netem struct{ at *site }

func openNetem(s *site) (delayLine, error) {
	if len(s.QueueLengths) == 0 {
		return nil, errors.New("the pod has no link that is up")
	}
	err := eachLink(s, func(link netlink.Link, qdiscs []netlink.Qdisc) error {
		// Only the kernel's default, which has no handle, comes back by itself.
		if slices.ContainsFunc(qdiscs, func(q netlink.Qdisc) bool {
			return q.Attrs().Parent == netlink.HANDLE_ROOT && q.Attrs().Handle != netlink.HANDLE_NONE
		}) {
			return fmt.Errorf("%s has a qdisc of its own", link.Attrs().Name)
		}
		index := link.Attrs().Index
		prio := &netlink.Prio{Bands: 2, QdiscAttrs: netlink.QdiscAttrs{LinkIndex: index, Parent: netlink.HANDLE_ROOT, Handle: prioHandle}}
		if err := netlink.QdiscAdd(prio); err != nil {
			return err
		}
		return netlink.QdiscAdd(netlink.NewNetem(
			netlink.QdiscAttrs{LinkIndex: index, Parent: slowBand, Handle: netemHandle},
			netlink.NetemQdiscAttrs{Latency: uint32(s.fault.Delay.Std().Microseconds()), Limit: mostDelayed},
		))
	})
	if err != nil {
		return nil, errors.Join(err, removeNetem(s))
	}
	return netem{s}, nil
}

func (netem) String() string { return "netem" }

func (netem) divert() steps { return setMeta(expr.MetaKeyPRIORITY, slowBand) }

// hurry can do nothing: netem gave each packet its time when it came.
func (netem) hurry() {}

func (n netem) drain() (sent uint64) {
	await(drainLimit, func() bool {
		var waiting uint32
		sent = 0
		_ = eachLink(n.at, func(_ netlink.Link, qdiscs []netlink.Qdisc) error { // a failure shows as no evidence
			for _, qdisc := range qdiscs {
				if stats := qdisc.Attrs().Statistics; qdisc.Attrs().Handle == netemHandle && stats != nil && stats.Basic != nil && stats.Queue != nil {
					sent, waiting = sent+uint64(stats.Basic.Packets), waiting+stats.Queue.Qlen
				}
			}
			return nil
		})
		return waiting == 0
	})
	return sent
}

func removeNetem(s *site) error {
	return eachLink(s, func(link netlink.Link, qdiscs []netlink.Qdisc) (err error) {
		for _, qdisc := range qdiscs {
			if qdisc.Attrs().Handle == prioHandle {
				err = netlink.QdiscDel(qdisc)
			}
		}
		if former := s.QueueLengths[link.Attrs().Name]; err == nil && former != link.Attrs().TxQLen {
			return netlink.LinkSetTxQLen(link, former)
		}
		return err
	})
}
