package doctor

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kind"
)

// What kind's documentation asks for. With less, kube-proxy and the kubelet fail with "too many open files".
const (
	wantInstances = 512
	wantWatches   = 524288
)

var inotifyFiles = []string{"/proc/sys/fs/inotify/max_user_instances", "/proc/sys/fs/inotify/max_user_watches"}

func (e *exam) checkEngine(ctx context.Context) []Finding {
	engine, err := e.engine(ctx)
	if err != nil {
		return failed(err)
	}
	info, err := engine.Info(ctx)
	if err != nil {
		return failed(err)
	}
	if info.Rootless {
		return failed(engine.RootlessError())
	}
	return []Finding{good("%s %s", engine, info.Version)}
}

// engine is the one that runs the cluster, or else the one that would.
func (e *exam) engine(ctx context.Context) (kind.Engine, error) {
	if e.cluster == nil {
		return kind.DetectEngine(ctx)
	}
	at, err := kind.Locate(&e.cluster.Nodes[0])
	return at.Engine, err
}

func (e *exam) checkInotify(ctx context.Context) []Finding {
	limits, err := e.readInotify(ctx)
	if err != nil {
		return []Finding{warning("the limits could not be read without a running node", "")}
	}
	return []Finding{judgeInotify(limits)}
}

// readInotify prefers a node's word, since the engine may run in a virtual machine.
func (e *exam) readInotify(ctx context.Context) (string, error) {
	if e.cluster != nil {
		nodes, err := kind.Nodes(e.cluster.Nodes)
		if err != nil {
			return "", err
		}
		return nodes[0].Output(ctx, "cat", inotifyFiles...)
	}
	var limits []byte
	for _, file := range inotifyFiles {
		limit, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		limits = append(limits, limit...)
	}
	return string(limits), nil
}

func judgeInotify(limits string) Finding {
	var instances, watches int
	if _, err := fmt.Sscan(limits, &instances, &watches); err != nil {
		return warning("the limits read "+strconv.Quote(limits), "")
	}
	detail := fmt.Sprintf("%d instances, %d watches", instances, watches)
	var raise []string
	if instances < wantInstances {
		raise = append(raise, fmt.Sprint("fs.inotify.max_user_instances=", wantInstances))
	}
	if watches < wantWatches {
		raise = append(raise, fmt.Sprint("fs.inotify.max_user_watches=", wantWatches))
	}
	if raise != nil {
		return warning(detail+`, so nodes or pods may fail with "too many open files"`, "where the engine runs: sudo sysctl "+strings.Join(raise, " "))
	}
	return good("%s", detail)
}
