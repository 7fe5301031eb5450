package observed

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestWhenAWorkloadCountsAsStuck(t *testing.T) {
	const never = -1
	ready := lines.Pod{Ready: true, Phase: "Running"}
	for name, c := range map[string]struct {
		outcome lines.Outcome
		// pod is what the watcher says at a second, if anything.
		pod  func(second int) *lines.Pod
		want int
	}{
		"all is well":   {lines.OK, once(ready), never},
		"requests fail": {lines.Refused, once(ready), 62},
		"requests fail, and new pods keep coming":               {lines.Refused, func(second int) *lines.Pod { return &lines.Pod{UID: fmt.Sprint(second), Ready: true} }, never},
		"requests fail, and a pod flaps":                        {lines.Refused, func(second int) *lines.Pod { return &lines.Pod{Ready: second/5%2 == 0} }, 71},
		"requests fail, and a pod is ready again after a while": {lines.Refused, func(second int) *lines.Pod { return &lines.Pod{Ready: second < 5 || second >= 80} }, 141},
		"requests fail, and a pod is stopping":                  {lines.Refused, once(lines.Pod{Deleting: true}), never},
		"a pod is not ready":                                    {lines.OK, once(lines.Pod{Phase: "Running"}), 92},
		"a pod was evicted":                                     {lines.OK, once(lines.Pod{Phase: "Failed"}), never},
		"a pod pulls its image":                                 {lines.OK, once(lines.Pod{Phase: "Pending", Containers: []lines.Container{{Reason: "ContainerCreating"}}}), never},
		"a new pod keeps crashing": {lines.OK, func(second int) *lines.Pod {
			return &lines.Pod{Phase: "Running", Containers: []lines.Container{{Restarts: second - 1}}}
		}, 92},
	} {
		view, stuck, got := New(), Stillness{Failing: time.Minute, Unready: 90 * time.Second}.Watch(), never
		for second := 1; second < 300 && got == never; second++ {
			head := lines.Head{T: float64(1000 * second)}
			if pod := c.pod(second); pod != nil {
				pod.Head = head
				view.Apply(pod)
			}
			view.Apply(&lines.Request{Head: head, Outcome: c.outcome})
			view.Read(func(state *State) {
				if stuck(state) != "" {
					got = second
				}
			})
		}
		if got != c.want {
			t.Errorf("%s: stuck after %d s, want %d", name, got, c.want)
		}
	}
}

func once(pod lines.Pod) func(int) *lines.Pod {
	return func(second int) *lines.Pod {
		if second > 1 {
			return nil
		}
		return &pod
	}
}
