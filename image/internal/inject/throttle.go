package inject

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// defaultPeriod is the kubelet's.
const defaultPeriod = 100 * time.Millisecond

func askedQuota(fault wire.NodeFault) (quota, period time.Duration) {
	return fault.CPUQuota.Std(), cmp.Or(fault.CPUPeriod.Std(), defaultPeriod)
}

func checkThrottle(fault wire.NodeFault) error {
	if quota, period := askedQuota(fault); quota < time.Millisecond || period < time.Millisecond || period > time.Second {
		return fmt.Errorf("the kernel takes a CPU quota of at least 1ms in a period of 1ms to 1s, not %s in %s", quota, period)
	}
	return nil
}

type throttle struct {
	plain
	at          *site
	limit       string
	first, last throttling
}

// throttling is the kernel's count of how a cgroup has been held back.
type throttling struct {
	periods int64
	time    time.Duration
}

func planThrottle(s *site) (_ harm, err error) {
	if s.Setting, err = readLimit(s); err != nil {
		return nil, fmt.Errorf("read its CPU limit: %w", err)
	}
	quota, period := askedQuota(s.fault)
	var formerQuota, formerPeriod float64
	// No limit reads "max" or "-1". cgroup v1 would refuse more than the pod's limit, and v2 would grant it.
	if _, err := fmt.Sscan(s.Setting, &formerQuota, &formerPeriod); err == nil && formerQuota > 0 {
		if asked, former := float64(quota)/float64(period), formerQuota/formerPeriod; asked > former {
			return nil, fmt.Errorf("%s in %s is %.3g CPUs, more than its limit of %.3g: ask for less", quota, period, asked, former)
		}
	}
	return &throttle{at: s, limit: fmt.Sprint(quota.Microseconds(), period.Microseconds())}, nil
}

func (t *throttle) apply() error {
	t.sample()
	t.first = t.last
	err := writeLimit(t.at, t.limit)
	if errors.Is(err, syscall.EINVAL) {
		return fmt.Errorf("the kernel refused the quota, as it does one above the pod's limit: %w", err)
	}
	return err
}

func (t *throttle) sample() {
	stat, _ := readSetting(filepath.Join(t.at.Container.Cgroup, "cpu.stat")) // once it is gone, the last sample stands
	for line := range strings.Lines(stat) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		number, _ := strconv.ParseInt(value, 10, 64)
		switch name {
		case "nr_throttled":
			t.last.periods = number
		case "throttled_time":
			t.last.time = time.Duration(number)
		case "throttled_usec":
			t.last.time = time.Duration(number) * time.Microsecond
		}
	}
}

func (t *throttle) lift() error { return unlessGone(restoreQuota(t.at)) }

func (t *throttle) finish() evidence {
	t.sample() // the kernel adds the time of a spell when it ends
	periods, held := t.last.periods-t.first.periods, t.last.time-t.first.time
	return evidence{
		effective: periods > 0 || held > 0,
		words:     fmt.Sprintf("throttled for %s in %d periods", held.Round(time.Millisecond), periods),
	}
}

func restoreQuota(s *site) error {
	current, err := readLimit(s)
	if err == nil && current != s.Setting {
		err = writeLimit(s, s.Setting)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) {
		return container.ErrGone
	}
	return err
}

// readLimit returns "QUOTA PERIOD", in microseconds.
func readLimit(s *site) (string, error) {
	if s.node.Cgroups == 2 {
		return readSetting(filepath.Join(s.Container.Cgroup, "cpu.max"))
	}
	quota, quotaErr := readSetting(filepath.Join(s.Container.Cgroup, "cpu.cfs_quota_us"))
	period, periodErr := readSetting(filepath.Join(s.Container.Cgroup, "cpu.cfs_period_us"))
	return quota + " " + period, cmp.Or(quotaErr, periodErr)
}

func writeLimit(s *site, limit string) error {
	write := func(file, value string) error { return writeSetting(filepath.Join(s.Container.Cgroup, file), value) }
	if s.node.Cgroups == 2 {
		return write("cpu.max", limit)
	}
	// v1 checks each write against the pod's limit, which one quota over the other period may exceed.
	quota, period, _ := strings.Cut(limit, " ")
	if err := write("cpu.cfs_quota_us", "-1"); err != nil {
		return err
	}
	if err := write("cpu.cfs_period_us", period); err != nil {
		return err
	}
	return write("cpu.cfs_quota_us", quota)
}

func readSetting(path string) (string, error) {
	value, err := os.ReadFile(path)
	return strings.TrimSpace(string(value)), err
}

// writeSetting writes to a file of the kernel's, and never creates one.
func writeSetting(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
