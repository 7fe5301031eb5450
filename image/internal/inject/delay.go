package inject

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/nftables"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

const (
	longestDelay = time.Minute
	// mostDelayed bounds the packets that wait in one pod.
	mostDelayed = 65536
)

func checkDelay(fault wire.NodeFault) error {
	if fault.Delay.Std() < time.Millisecond || fault.Delay.Std() > longestDelay {
		return fmt.Errorf("a delay is from 1ms to %s, not %s", longestDelay, fault.Delay)
	}
	return nil
}

// delayLine holds the packets that a rule diverts to it.
type delayLine interface {
	fmt.Stringer
	divert() steps
	// hurry lets what it holds go at once, if it can.
	hurry()
	// drain waits for the last packets, frees the line, and counts those that went through it.
	drain() uint64
}

// delay diverts the pod's packets to netem, or else to a queue that the agent serves.
type delay struct {
	firewall
	line delayLine
}

func planDelay(s *site) (harm, error) {
	d := &delay{firewall: firewall{at: s}}
	d.build = func(t *table) {
		t.rule(t.chain("postrouting", nftables.ChainHookPostrouting), outbound, t.toPeer(), count, d.line.divert())
	}
	return d, noteLinks(s)
}

func (d *delay) stage() error {
	line, netemErr := openNetem(d.at)
	if netemErr != nil {
		var queueErr error
		if line, queueErr = openQueue(d.at); queueErr != nil {
			return fmt.Errorf("a delay needs netem (%w) or NFQUEUE (%w)", netemErr, queueErr)
		}
	}
	d.line = line
	return d.firewall.stage()
}

// lift empties the line first, so that later packets do not overtake those in it.
func (d *delay) lift() error {
	d.line.hurry()
	return d.firewall.lift()
}

func (d *delay) finish() evidence {
	if d.line == nil {
		return evidence{words: "no packet was delayed"}
	}
	delayed := d.line.drain()
	d.describe = func(c counts) evidence {
		return evidence{
			effective: delayed > 0,
			words:     fmt.Sprintf("%s delayed %d of %d packets by %s", d.line, min(delayed, c[outbound]), c[outbound], d.at.fault.Delay),
		}
	}
	return d.firewall.finish()
}

func removeDelay(s *site) error { return errors.Join(deleteTables(s), removeNetem(s)) }
