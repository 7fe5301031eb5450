package plugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/render/report"
	"github.com/kubectl-lab/kubectl-lab/internal/runner"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/analysis"
	"github.com/kubectl-lab/kubectl-lab/pkg/tui"
)

// recordFolder is where records go unless the user names a place.
const recordFolder = "lab-records"

// measure holds the cluster for work, under the live view or plain progress lines.
// The title also tells a second lab who holds the cluster.
func (e *env) measure(ctx context.Context, cluster *kube.Cluster, title string, work func(context.Context, *runner.Session, *tui.Feed) error) error {
	return tui.Live(ctx, tui.Terminal{In: e.In, Out: e.ErrOut}, title, func(ctx context.Context, feed *tui.Feed) error {
		session, held, err := runner.Open(ctx, cluster, title, feed.Say)
		if err == nil {
			err = errors.Join(work(held, session, feed), session.Close())
		}
		if ctx.Err() != nil {
			return errors.Join(errInterrupted, without(err, ctx.Err(), context.Cause(ctx)))
		}
		return err
	})
}

// errInterrupted ends a command that the user stopped. Alone, it is inconclusive and no error.
var errInterrupted = errors.New("interrupted")

// without drops, from errors that may be joined, those that match any of the given ones.
func without(err error, dropped ...error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // only a join at this level has parts to keep
		var kept []error
		for _, part := range joined.Unwrap() {
			kept = append(kept, without(part, dropped...))
		}
		return errors.Join(kept...)
	}
	if slices.ContainsFunc(dropped, func(target error) bool { return errors.Is(err, target) }) {
		return nil
	}
	return err
}

// conclude prints the results of work that ended with err, and returns what sets the exit status.
// One cell as a table is its summary.
func (e *env) conclude(format report.Format, results []*analysis.Result, err error) error {
	var printErr error
	if format == report.Table && len(results) == 1 {
		fmt.Fprintln(e.ErrOut)
		printErr = report.Summary(e.Out, results[0])
	} else {
		printErr = report.Write(e.Out, format, results)
	}
	status := analysis.ExitStatus(results)
	err = errors.Join(err, printErr)
	switch {
	case err != nil && status == analysis.StatusFails && without(err, errInterrupted) == nil:
		e.progress(errInterrupted.Error())
	case err != nil || status == analysis.StatusOK:
		return err
	}
	return judgecmd.Status(status)
}

// recordPath returns a place for a new record: the one that the user chose, or else one made from a name.
func recordPath(chosen, name string) (string, error) {
	if chosen == "" {
		return filepath.Join(recordFolder, name+"-"+time.Now().Format("0102-150405")+".jsonl"), nil
	}
	if _, err := os.Lstat(chosen); !errors.Is(err, fs.ErrNotExist) {
		if err == nil {
			err = errors.New("it exists, and the lab never overwrites a record")
		}
		return "", fmt.Errorf("%s: %w: choose another name", chosen, err)
	}
	return chosen, nil
}
