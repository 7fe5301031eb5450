package inject

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// limitMemory does what the kubelet does for a container of a Burstable pod. It skips the test where it cannot.
func (r *rig) limitMemory(p *pod, bytes string) {
	node, found := r.host.node, r.find(p)
	cgroup, limit := node.CgroupOf(found, "memory"), "memory.limit_in_bytes"
	var err error
	if node.Cgroups == 2 {
		limit = "memory.max"
		err = errors.Join(writeSetting(filepath.Join(node.Dir, "cgroup.subtree_control"), "+memory"), writeSetting(filepath.Join(p.Cgroup, "cgroup.subtree_control"), "+memory"))
	} else {
		for _, own := range []string{cgroup, node.CgroupOf(found, "cpuacct")} {
			if _, missing := os.Stat(own); missing == nil {
				continue // it shares a hierarchy with cpu
			}
			err = errors.Join(err, os.MkdirAll(own, 0o755), writeSetting(filepath.Join(own, "cgroup.procs"), strconv.Itoa(p.process.Process.Pid)))
			r.Cleanup(func() {
				_, _ = p.process.Process.Kill(), p.process.Wait()
				r.must(errors.Join(os.Remove(own), os.Remove(filepath.Dir(own))))
			})
		}
	}
	if err != nil {
		r.Skipf("needs memory cgroups: %v", err)
	}
	r.must(writeSetting(fmt.Sprintf("/proc/%d/oom_score_adj", p.process.Process.Pid), "990"))
	if bytes != "" {
		r.must(writeSetting(filepath.Join(cgroup, limit), bytes))
	}
}

func TestExhaustHasTheKernelKillTheContainer(t *testing.T) {
	r := newRig(t)
	shop := r.pod("shop")
	r.limitMemory(shop, "33554432")
	if usage, err := r.host.node.Usage(r.find(shop)); err != nil || usage.Memory > 16<<20 {
		t.Errorf("at rest it uses %+v, %v", usage, err)
	}
	r.inject(wire.NodeFault{Op: wire.OpExhaust, Containers: on(shop)})
	r.awaitWhole()
	r.wantEvidence(wire.OpExhaust, "filled to the limit of 32 MiB")
	if err := shop.process.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("the process ended with %v", err)
	}
}

func TestExhaustNeverReachesForTheHostsMemory(t *testing.T) {
	for limit, want := range map[string]string{"": "set resources.limits.memory", "1125899906842624": "lower the limit for this test"} {
		r := newRig(t)
		shop := r.pod("shop")
		r.limitMemory(shop, limit)
		// The plan alone, so that a broken guard takes nothing.
		if _, err := planExhaust(&site{undo: undo{Container: r.find(shop)}, node: r.host.node}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
