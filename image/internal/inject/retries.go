package inject

import (
	"fmt"
	"strconv"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// retriesFile belongs to the network namespace of the thread that opens it.
const retriesFile = "/proc/sys/net/ipv4/tcp_retries2"

func checkRetries(fault wire.NodeFault) error {
	if fault.Retries < 1 || fault.Retries > 255 {
		return fmt.Errorf("tcp_retries2 is from 1 to 255, not %d", fault.Retries)
	}
	return nil
}

type retries struct {
	plain
	at       *site
	readBack string
}

func planRetries(s *site) (harm, error) {
	return &retries{at: s}, s.ns.Do(func() (err error) {
		s.Setting, err = readSetting(retriesFile)
		return err
	})
}

func (r *retries) apply() error {
	return r.at.ns.Do(func() (err error) {
		if err = writeSetting(retriesFile, strconv.Itoa(r.at.fault.Retries)); err == nil {
			r.readBack, err = readSetting(retriesFile)
		}
		return err
	})
}

func (r *retries) lift() error { return restoreRetries(r.at) }

func (r *retries) finish() evidence {
	return evidence{
		effective: r.readBack == strconv.Itoa(r.at.fault.Retries),
		words:     fmt.Sprintf("tcp_retries2 read %s in place of %s", r.readBack, r.at.Setting),
	}
}

func restoreRetries(s *site) error {
	return s.ns.Do(func() error { return writeSetting(retriesFile, s.Setting) })
}
