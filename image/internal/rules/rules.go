// Package rules follows the backends to which this node sends a Service's new
// TCP connections, whichever dataplane chooses them.
package rules

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// dataplane is one way of choosing backends.
type dataplane struct {
	name string
	// present reports whether it has written rules on this node.
	present func() (bool, error)
	// follow reports the current backends before it returns, and then each change until ctx ends.
	follow func(ctx context.Context, to reporters) error
	// legacy marks the tables that a node may use in place of nf_tables, at the price of a poll.
	legacy bool
}

// reading gives a Service's backends, as the rules were at one moment.
type reading func(service netip.AddrPort) ([]netip.AddrPort, error)

// dataplanes is in the order of precedence. Cilium acts before any netfilter
// rule, and kube-proxy writes iptables chains in its IPVS mode too.
var dataplanes = []dataplane{cilium, ipvs, nftables, iptables, iptablesLegacy}

// ErrNoDataplane says that nothing known has written Service rules on this node.
var ErrNoDataplane = errors.New("found no Service rules of kube-proxy or Cilium: check that one of them runs on this node")

func detect() (dataplane, error) {
	problems := []error{ErrNoDataplane}
	for _, candidate := range dataplanes {
		present, err := candidate.present()
		if present {
			return candidate, nil
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", candidate.name, err))
		}
	}
	return dataplane{}, errors.Join(problems...)
}

// Dataplane names this node's dataplane, or gives ErrNoDataplane.
func Dataplane() (string, error) {
	found, err := detect()
	return found.name, err
}

// Follow emits the Service's backends before it returns, and then each change
// until ctx ends. Rules that cannot be read give a lines.RulesFailure.
func Follow(ctx context.Context, node string, service netip.AddrPort, emit func(lines.Line)) error {
	return FollowAll(ctx, node, []netip.AddrPort{service}, func(_ netip.AddrPort, line lines.Line) { emit(line) })
}

// FollowAll is Follow for several Services of one address family, at the cost of one.
func FollowAll(ctx context.Context, node string, services []netip.AddrPort, emit func(service netip.AddrPort, line lines.Line)) error {
	found, err := detect()
	if err != nil {
		return err
	}
	var to reporters
	for _, service := range services {
		to = append(to, &reporter{node: node, service: service, emit: func(line lines.Line) { emit(service, line) }})
	}
	if err := found.follow(ctx, to); err != nil {
		return fmt.Errorf("read the %s rules: %w", found.name, err)
	}
	return nil
}

// reporters has one for each Service that is followed.
type reporters []*reporter

func (all reporters) family() uint8 { return family(all[0].service.Addr()) }

// read reports a reading between two stamps, unless it fails for any Service.
func (all reporters) read(began, ended float64, backendsOf reading) (err error) {
	backends := make([][]netip.AddrPort, len(all))
	for i, r := range all {
		if backends[i], err = backendsOf(r.service); err != nil {
			return err
		}
	}
	for i, r := range all {
		r.read(began, ended, backends[i])
	}
	return nil
}

func (all reporters) failed(at float64, err error) {
	for _, r := range all {
		r.failed(at, err)
	}
}

// reporter turns readings into lines, and leaves out those that say nothing new.
type reporter struct {
	node    string
	service netip.AddrPort
	emit    func(lines.Line)

	backends []string // nil before the first reading
	valid    float64  // a stamp at which backends still held
	last     float64  // the stamp of the latest reading
	failure  string
}

// read reports what a reading between two stamps found.
func (r *reporter) read(began, ended float64, backends []netip.AddrPort) {
	names := make([]string, 0, len(backends))
	for _, backend := range backends {
		names = append(names, backend.String())
	}
	slices.Sort(names)
	names = slices.Compact(names)

	if r.backends == nil || r.failure != "" || !slices.Equal(names, r.backends) {
		line := &lines.Rules{Head: lines.Head{T: ended}, Node: r.node, Backends: names}
		if r.backends != nil {
			line.Prev = new(r.valid)
		}
		r.emit(line)
	}
	r.backends, r.valid, r.last, r.failure = names, began, ended, ""
}

// committed reports the backends after a commit, when none before it was missed.
func (r *reporter) committed(at float64, backends []netip.AddrPort) {
	at = max(at, r.last) // a commit can fall between the end of a dump and its stamp
	if r.failure == "" {
		r.valid = at
	}
	r.read(at, at, backends)
}

func (r *reporter) failed(at float64, err error) {
	if why := err.Error(); why != r.failure {
		r.failure = why
		r.emit(&lines.RulesFailure{Head: lines.Head{T: at}, Node: r.node, Why: why})
	}
}
