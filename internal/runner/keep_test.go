package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/labparts"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
)

func TestKeptClientsServeTheNextCell(t *testing.T) {
	file := filepath.Join(t.TempDir(), "shop.http")
	if err := os.WriteFile(file, []byte("GET http://shop/\nX-Key: planted-key\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 1, sound)
		session, ctx, err := s.open(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range []struct {
			kind, path string
			before     func()
			// controls counts them so far.
			controls int
		}{
			{"pod-deletion", "/", func() {}, 1},
			{"rolling-update", "/", func() {}, 1},
			{"pod-deletion", "/", func() { s.partOn(labparts.RoleClient, "worker").deletePod() }, 1},
			{"pod-deletion", "/other", func() {}, 2},
			{"pod-deletion", "", func() {}, 3},
			{"rolling-update", "", func() {}, 3},
		} {
			s.after(0, c.before)
			time.Sleep(time.Second)
			asked := shopCell(c.kind, 1)
			if asked.Spec.Clients.Path, asked.Spec.Seed = c.path, int64(i+1); c.path == "" {
				asked.Spec.Clients.Path, asked.Spec.Clients.Requests = "/", file
			}
			result, err := session.Run(ctx, asked, Options{Record: fmt.Sprint(s.record, i), Keep: true})
			said := s.transcript()
			if statusOf(result, err) != analysis.StatusOK || strings.Count(said, "control:") != c.controls || strings.Count(said, "starting the clients") != 1 {
				t.Errorf("cell %d: %v\n%s", i, err, said)
			}
		}
		if err := session.Close(); err != nil || len(s.within(objectKey{resource: "namespaces"})) != 1 {
			t.Errorf("the lab left its clients behind (%v)", err)
		}
	})
}
