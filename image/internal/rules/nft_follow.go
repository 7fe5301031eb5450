package rules

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

// eventBuffer holds the notifications of a full sync of some thousand Services.
var eventBuffer = 16 << 20

// layout is how a mode of kube-proxy arranges one nf_tables table.
type layout struct {
	table    string
	written  func(*table) bool
	backends func(*table, netip.AddrPort) ([]netip.AddrPort, error)
}

// onNFTables makes a dataplane that follows nf_tables' commits. It keeps a copy
// of the table and applies each commit's notifications to it. A dump after each
// commit would not do: it may already show the next one.
func onNFTables(name string, l layout) dataplane {
	return dataplane{
		name: name,
		present: func() (bool, error) {
			for _, family := range []uint8{unix.NFPROTO_IPV4, unix.NFPROTO_IPV6} {
				copied, err := dumpTable(family, l.table)
				if err != nil || l.written(copied.table) {
					return err == nil, err
				}
			}
			return false, nil
		},
		follow: func(ctx context.Context, to reporters) error {
			f := &follower{layout: l, to: to}
			if err := f.subscribe(); err != nil {
				return err
			}
			go f.run(ctx)
			return nil
		},
	}
}

type follower struct {
	layout layout
	to     reporters

	events *netlink.Conn
	stamps *commitStamps // nil where the kernel refuses them
	mirror *mirror
}

// subscribe joins the notifications and then reads the table, so that no commit falls between.
func (f *follower) subscribe() (err error) {
	if f.events, err = netlink.Dial(unix.NETLINK_NETFILTER, nil); err != nil {
		return err
	}
	f.stamps, _ = stampCommits(f.events) // CommitStamps gives the reason
	defer func() {
		if err != nil {
			f.unsubscribe()
		}
	}()
	if err := errors.Join(f.events.SetReadBuffer(eventBuffer), f.events.JoinGroup(unix.NFNLGRP_NFTABLES)); err != nil {
		return err
	}
	began := clock.Now()
	if f.mirror, err = dumpTable(f.to.family(), f.layout.table); err != nil {
		return err
	}
	return f.to.read(began, clock.Now(), f.backends)
}

func (f *follower) backends(service netip.AddrPort) ([]netip.AddrPort, error) {
	return f.layout.backends(f.mirror.table, service)
}

func (f *follower) unsubscribe() {
	_ = f.events.Close()
	f.stamps.close()
}

func (f *follower) run(ctx context.Context) {
	for {
		events := f.events
		stop := context.AfterFunc(ctx, func() { _ = events.Close() })
		err := f.receive()
		stop()
		f.unsubscribe()
		// An overflow loses notifications. The next reading makes up for them, with a wider stamp.
		if errors.Is(err, unix.ENOBUFS) {
			err = f.subscribe()
		}
		for ; err != nil; err = f.subscribe() {
			if ctx.Err() != nil {
				return
			}
			f.to.failed(clock.Now(), err)
			time.Sleep(pollEvery)
		}
	}
}

// receive applies commits until it fails.
func (f *follower) receive() error {
	var changes []netlink.Message
	for {
		messages, err := f.events.Receive()
		if err != nil {
			return err
		}
		received := clock.Now()
		for _, message := range messages {
			if message.Header.Type != nftType(unix.NFT_MSG_NEWGEN) {
				changes = append(changes, message)
				continue
			}
			if err := f.commit(message, changes, received); err != nil {
				return err
			}
			changes = nil
		}
	}
}

func (f *follower) commit(end netlink.Message, changes []netlink.Message, received float64) error {
	generation, err := generationOf(end)
	if err != nil || int32(generation-f.mirror.generation) <= 0 { // the dump already showed it
		return err
	}
	if err := f.mirror.apply(changes); err != nil {
		return err
	}
	f.mirror.generation = generation
	at := f.stamps.of(generation, received)
	for _, r := range f.to {
		if backends, err := f.backends(r.service); err != nil {
			r.failed(at, err)
		} else {
			r.committed(at, backends)
		}
	}
	return nil
}
