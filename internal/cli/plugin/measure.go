package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
	"github.com/kubectl-lab/kubectl-lab/internal/cluster/kube"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/undo"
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
		if held == nil {
			return err
		}
		return lostOnce(err, context.Cause(held))
	})
}

// lostOnce says only once that the claim was lost, and with the reason. Every step that followed has said it without.
func lostOnce(err, reason error) error {
	if !errors.Is(err, undo.ErrLost) || !errors.Is(reason, undo.ErrLost) {
		return err
	}
	return errors.Join(reason, without(err, undo.ErrLost))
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
	return e.exit(analysis.ExitStatus(results), errors.Join(err, printErr))
}

// exit returns what sets the exit status. A loss that was seen before an interrupt still fails.
func (e *env) exit(status int, err error) error {
	switch {
	case err != nil && status == analysis.StatusFails && without(err, errInterrupted) == nil:
		e.progress(errInterrupted.Error())
	case err != nil || status == analysis.StatusOK:
		return err
	}
	return judgecmd.Status(status)
}

// recordPath returns a place for a new record: the one that the user chose, or else one made from a name.
// It makes sure that the record can be written, so that no run is spent on finding out.
func recordPath(chosen, name string) (string, error) {
	path := cmp.Or(chosen, filepath.Join(recordFolder, name+"-"+time.Now().Format("0102-150405")+".jsonl"))
	_, err := os.Lstat(path)
	switch {
	case err == nil && chosen != "":
		err = errors.New("it exists, and the lab never overwrites a record")
	case err == nil, errors.Is(err, fs.ErrNotExist):
		err = checkWritable(filepath.Dir(filepath.Clean(path)))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w: choose another name", path, reasonOf(err))
	}
	return path, nil
}

// recordFolderPath is recordPath for a folder of records.
func recordFolderPath(chosen, name string) (string, error) {
	path, err := recordPath(chosen, name)
	return cmp.Or(chosen, strings.TrimSuffix(path, ".jsonl")), err
}

// checkWritable tries the folder or, if it has yet to be made, the nearest one above it. It leaves nothing behind.
func checkWritable(folder string) error {
	if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) && filepath.Dir(folder) != folder {
		return checkWritable(filepath.Dir(folder))
	}
	probe, err := os.CreateTemp(folder, ".kubectl-lab-")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// reasonOf leaves out the path that an error names, which may not be the user's own.
func reasonOf(err error) error {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return failed.Err
	}
	return err
}
