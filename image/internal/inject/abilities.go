package inject

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// inabilities maps each op that cannot work on this node to the reason.
func inabilities(node container.Node) map[wire.NodeOp]string {
	reasons := map[wire.NodeOp]string{}
	if !hasCPUQuota(node) {
		reasons[wire.OpThrottle] = "the node's cgroups have no CPU quota: the cpu controller is not delegated to it, or the kernel lacks CONFIG_CFS_BANDWIDTH"
	}
	for name, op := range ops {
		if op.scope == eachContainer {
			continue
		}
		if err := rehearse(op); err != nil {
			reasons[name] = err.Error()
		}
	}
	return reasons
}

func hasCPUQuota(node container.Node) bool {
	if node.Cgroups == 2 {
		controllers, _ := readSetting(filepath.Join(node.Dir, "cgroup.controllers"))
		return slices.Contains(strings.Fields(controllers), "cpu")
	}
	_, err := os.Stat(filepath.Join(node.Dir, "cpu.cfs_quota_us"))
	return err == nil
}

// rehearse applies a network op in a namespace that is made for it and ends with it.
func rehearse(op op) error {
	ns, err := container.NewNetns()
	if err != nil {
		return err
	}
	defer ns.Close()
	link := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "eth0", Flags: net.FlagUp}, PeerName: "peer"}
	if err := ns.Do(func() error { return netlink.LinkAdd(link) }); err != nil {
		return err
	}
	const brief = cell.Duration(time.Millisecond)
	h, err := op.plan(&site{ns: ns, token: "rehearsal", fault: wire.NodeFault{For: brief, Delay: brief, Silence: brief, Retries: 1}})
	if err != nil {
		return err
	}
	defer h.finish()
	if err := h.stage(); err != nil {
		return err
	}
	return errors.Join(h.apply(), h.lift())
}
