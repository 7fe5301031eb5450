package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/workload"
	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func at(t float64) lines.Head { return lines.Head{T: t} }

func shopPod(name, ip string) *lines.Pod {
	return &lines.Pod{Namespace: "shop", Name: name, IP: ip, Ready: true, Labels: map[string]string{"app": "shop"}}
}

func shopSlice(t float64, ips ...string) *lines.Slice {
	slice := &lines.Slice{Head: at(t), Namespace: "shop", Service: "shop"}
	for _, ip := range ips {
		slice.Endpoints = append(slice.Endpoints, lines.Endpoint{IP: ip, Port: 80, Ready: true})
	}
	return slice
}

func shopAtRest() (rest, *observed.View) {
	v := observed.New()
	v.Apply(
		&lines.Node{Name: "worker", Ready: true}, shopPod("a", "10.0.0.1"), shopPod("b", "10.0.0.2"),
		shopSlice(100, "10.0.0.1", "10.0.0.2"),
		&lines.Rules{Head: at(150), Node: "worker", Backends: []string{"10.0.0.1:80", "10.0.0.2:80"}},
		&lines.Request{Head: at(2000), Node: "worker", Outcome: lines.OK},
	)
	shop := &workload.Workload{
		Controller: workload.Controller{Kind: workload.Deployment, Namespace: "shop", Name: "shop", Selector: map[string]string{"app": "shop"}},
		Service:    &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
	}
	return rest{workload: shop, replicas: 2, nodes: []string{"worker"}, clients: []string{"worker"}}, v
}

func TestRest(t *testing.T) {
	changed := func(change func(*lines.Pod)) *lines.Pod {
		pod := shopPod("b", "10.0.0.2")
		change(pod)
		return pod
	}
	evicted := shopPod("c", "")
	evicted.Ready, evicted.Phase = false, "Failed"
	for _, c := range []struct {
		line    lines.Line
		missing string
	}{
		{evicted, ""},
		{&lines.Request{Head: at(900), Node: "worker", Outcome: lines.Refused}, ""},
		{&lines.Request{Head: at(900), Duration: 200, Node: "worker", Outcome: lines.Timeout}, "requests from node worker still fail (timeout)"},
		{&lines.Node{Name: "worker"}, "node worker is not ready"},
		{changed(func(p *lines.Pod) { p.Deleting = true }), "pod b is still terminating"},
		{changed(func(p *lines.Pod) { p.Ready = false }), "pod b is not ready"},
		{changed(func(p *lines.Pod) { p.Type = "DELETED" }), "deploy/shop has 1 pod, not 2"},
		{changed(func(p *lines.Pod) { p.Labels["pod-template-hash"] = "new" }), "deploy/shop is still rolling out"},
		{shopSlice(200, "10.0.0.1"), "pod b is not a ready endpoint of svc/shop"},
		{&lines.Rules{Node: "worker", Backends: []string{"10.0.0.1:80"}}, "node worker routes to [10.0.0.1:80], and the ready endpoints are [10.0.0.1:80 10.0.0.2:80]"},
		{&lines.Rules{Node: "worker", Backends: []string{"10.0.0.1:80", "10.0.0.9:80"}}, "node worker routes to [10.0.0.1:80 10.0.0.9:80], and the ready endpoints are [10.0.0.1:80 10.0.0.2:80]"},
		{&lines.Rules{Head: at(2001), Node: "worker", Backends: []string{"10.0.0.1:80", "10.0.0.2:80"}}, "no request from node worker has succeeded yet"},
	} {
		r, v := shopAtRest()
		v.Apply(c.line)
		v.Read(func(state *observed.State) {
			if got := r.missing(state); got != c.missing {
				t.Errorf("after %+v: got %q, want %q", c.line, got, c.missing)
			}
		})
	}
}

func TestKubeProxyIsIdleAPeriodAfterItsLastSync(t *testing.T) {
	r, v := shopAtRest()
	want := func(stamp float64) {
		t.Helper()
		v.Read(func(state *observed.State) {
			if got := r.proxyIdleAt(state, time.Second); got != stamp {
				t.Errorf("got %v, want %v", got, stamp)
			}
		})
	}
	want(1150)
	v.Apply(shopSlice(500, "10.0.0.1", "10.0.0.2")) // leaves the rules as they are, so its sync is unseen
	want(2500)
}

func TestPlacementFillsTheFirstConnectionOfEachClientFirst(t *testing.T) {
	got := placement(3, 2, 4, "t", []record.Replica{{Pod: "a"}, {Pod: "t"}, {Pod: "b"}})
	if want := [][]string{{"t", "t"}, {"t", "a"}, {"t", "b"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestVoidRunsAreRepeatedUpToALimit(t *testing.T) {
	indexes := func(counts func(run int) bool) (all []int) {
		for runs := (tally{runs: 3, warmups: 1}); !runs.done(); runs.add(counts(len(all)), time.Second) {
			all = append(all, runs.index())
		}
		return all
	}
	if got, want := indexes(func(run int) bool { return run != 3 }), []int{-1, 0, 1, 2, 3}; !reflect.DeepEqual(got, want) {
		t.Errorf("with one void run: got %v, want %v", got, want)
	}
	if got, want := indexes(func(int) bool { return false }), []int{-1, 0, 1, 2}; !reflect.DeepEqual(got, want) {
		t.Errorf("with only void runs: got %v, want %v", got, want)
	}
}

func TestControl(t *testing.T) {
	assess := func(shape func(i int, r *lines.Request)) string {
		requests := make([]lines.Request, 90)
		for i := range requests {
			requests[i] = lines.Request{Head: at(float64(i)), Duration: 1, Outcome: lines.OK}
			shape(i, &requests[i])
		}
		if trouble := assessControl(requests, 2*time.Second); trouble != nil {
			return fmt.Sprint(trouble.summary, ", slow=", trouble.slow)
		}
		return "fine"
	}
	for want, shape := range map[string]func(int, *lines.Request){
		"fine": func(_ int, r *lines.Request) { r.Duration = 900 }, // slow, and steady
		"the median latency rose from 150 ms to 750 ms, slow=true": func(i int, r *lines.Request) { r.Duration = float64(10 * i) },
		"45 of 90 requests left over 100 ms late, slow=false":      func(i int, r *lines.Request) { r.Late = float64(i%2) * 150 },
		"1 of 90 requests failed (1 status-404), slow=false": func(i int, r *lines.Request) {
			if i == 7 {
				r.Outcome = "status-404"
			}
		},
		"90 of 90 requests failed (90 timeout), slow=true": func(_ int, r *lines.Request) { r.Outcome = lines.Timeout },
	} {
		if got := assess(shape); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARunKeepsItsSnapshotAndEveryLineUntilItEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.jsonl")
	writer, err := record.Create(path, record.Header{})
	if err != nil {
		t.Fatal(err)
	}
	f := newFeed()
	send := func(seq int) {
		f.receive([]json.RawMessage{fmt.Appendf(nil, `{"ev":"rules","t":%d,"by":"agent","seq":%[1]d,"node":"worker","b":[],"prev":null}`, seq)})
	}
	send(1)
	send(2)
	f.begin()
	send(3) // before the start is stamped
	err = f.open(writer, record.Opening{Start: 3.5})
	send(4)
	run, endErr := f.end(record.Closing{End: 5})
	send(5)
	if err := errors.Join(err, endErr, writer.Close()); err != nil {
		t.Fatal(err)
	}

	data, _ := os.ReadFile(path)
	var got []string
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		var head struct {
			Ev string
			lines.Head
		}
		if err := json.Unmarshal([]byte(line), &head); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(head.Ev, " ", head.T, " ", head.Seq))
	}
	if want := []string{"run-start 0 0", "rules 2 0", "rules 3 3", "rules 4 4", "run-end 0 0"}; !reflect.DeepEqual(got, want) || len(run.Lines) != 3 {
		t.Errorf("got %q and %d lines in memory, want %q", got, len(run.Lines), want)
	}
}

func TestACellThatNeedsAnotherClusterSaysHowToMakeIt(t *testing.T) {
	have := record.Cluster{Dataplane: "iptables", MinSyncPeriod: cell.Second}
	nodes := make([]corev1.Node, 1)
	if err := fits(cell.Cluster{Dataplane: "iptables", Workers: 1}, have, nodes); err != nil {
		t.Error(err)
	}
	for flag, want := range map[string]cell.Cluster{
		"--dataplane ipvs": {Dataplane: "ipvs"}, "--workers 2": {Workers: 2}, "--min-sync-period 10s": {MinSyncPeriod: 10 * cell.Second},
	} {
		if err := fits(want, have, nodes); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want %s", err, flag)
		}
	}
}
