package perform

import (
	"context"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

type commandFunc func()

func (commandFunc) Name() string { return "deploy" }

func (f commandFunc) Run(context.Context, string) error {
	f()
	return nil
}

// deploy stores a Deployment of one replica.
func (s *stage) deploy(name, version string, settled bool) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: name}}
	if d.Spec.Template.Labels = map[string]string{"version": version}; settled {
		d.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, UpdatedReplicas: 1}
	}
	if _, err := s.Client.AppsV1().Deployments("prod").Update(s.t.Context(), d, metav1.UpdateOptions{}); err != nil {
		_, _ = s.Client.AppsV1().Deployments("prod").Create(s.t.Context(), d, metav1.CreateOptions{})
	}
}

func owned(owner, name, node string, change func(*lines.Pod)) *lines.Pod {
	p := pod(name[:len(name)-2], name, node, "")
	if p.Owner = owner; change != nil {
		change(p)
	}
	return p
}

func TestACommandIsMeasuredUntilAllThatItBeganHasEnded(t *testing.T) {
	deleting, gone := func(p *lines.Pod) { p.Deleting = true }, func(p *lines.Pod) { p.Type = "DELETED" }
	for name, c := range map[string]struct {
		command   func(*stage)
		lasts     time.Duration
		disturbed bool
		outside   []string
	}{
		"a later tier rolls slowly": {func(s *stage) {
			s.View.Apply(owned("deploy/shop", "shop-a", "w1", gone))
			s.deploy("db", "2", false)
			time.AfterFunc(20*time.Second, func() {
				s.View.Apply(owned("deploy/db", "db-0", "w1", deleting))
				s.deploy("db", "2", true)
			})
			time.AfterFunc(30*time.Second, func() { s.View.Apply(owned("deploy/db", "db-0", "w1", gone)) })
		}, 30 * time.Second, true, nil},
		"an operator acts late": {func(s *stage) {
			time.AfterFunc(7*time.Second, func() { s.View.Apply(owned("deploy/db", "db-0", "w1", gone)) })
		}, 7 * time.Second, true, nil},
		"only requests fail": {func(s *stage) {
			s.View.Apply(&lines.Request{Head: lines.Head{T: s.now()}, Duration: 1, Outcome: lines.Reset})
		}, 0, true, nil},
		"no request reaches what changed": {func(s *stage) { s.deploy("mailer", "2", true) }, rolloutBeginsIn, false, []string{"deploy/mailer"}},
		"nothing changes":                 {func(*stage) {}, rolloutBeginsIn, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *stage) {
				s.View.Apply(owned("deploy/db", "db-0", "w1", nil), owned("deploy/shop", "shop-a", "w1", nil))
				for _, name := range []string{"shop", "db", "mailer"} {
					s.deploy(name, "1", true)
				}
				s.deploy("broken", "1", false)
				s.Home, s.Command = "prod", commandFunc(func() { c.command(s) })
				run := s.cast(faults.Spec{Kind: "exec"})
				strike(t, run)
				if took := time.Since(s.began); took < c.lasts || took > c.lasts+2*nextBeginsIn {
					t.Errorf("it took %s, want %s and a little", took, c.lasts)
				}
				expect(t, "evidence", s.evidence(), map[string]bool{"disturbed": c.disturbed})
				expect(t, "outside", run.Outside, c.outside)
			})
		})
	}
}

func TestADrainTakesWhatKubectlWouldOrNamesWhatStays(t *testing.T) {
	inBubble(t, func(t *testing.T, s *stage) {
		s.View.Apply(owned("ds/edge", "edge-a", "w1", nil), owned("pod/bare-a", "bare-a", "w1", nil))
		for _, c := range []struct {
			spec  faults.Spec
			dying string
			drain record.Drain
		}{
			{faults.Spec{}, "shop-a", record.Drain{Node: "w1", Stayed: []string{"bare-a", "db-0"}}},
			{faults.Spec{WholeNode: true}, "db-0, shop-a", record.Drain{Node: "w1", Stayed: []string{"bare-a"}}},
			{faults.Spec{WholeNode: true, Node: "w2"}, "shop-b", record.Drain{Node: "w2"}},
		} {
			c.spec.Kind = "node-drain"
			run := s.cast(c.spec)
			expect(t, "dying", namesOf(run.Dying), c.dying)
			expect(t, "drain", *run.Drain, c.drain)
		}
	})
}
