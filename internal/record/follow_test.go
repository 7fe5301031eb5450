package record_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

// catchUp polls until there is no more, and returns the runs that ended meanwhile.
func catchUp(f *record.Follower) (ended []*record.Run, err error) {
	for more := true; more && err == nil; {
		more, err = f.Poll(func(step record.Step) {
			if step == record.RunEnded {
				ended = append(ended, f.Run)
			}
		})
	}
	return ended, err
}

func followTo(t *testing.T, f *record.Follower, state record.WriterState, runs int) {
	t.Helper()
	ended, err := catchUp(f)
	if err != nil || f.State != state || len(ended) != runs {
		t.Fatalf("state %d with %d new runs and error %v, want state %d with %d", f.State, len(ended), err, state, runs)
	}
}

func followed(t *testing.T) (string, *record.Follower) {
	path := filepath.Join(t.TempDir(), "shop.jsonl")
	f := record.Follow(path)
	t.Cleanup(func() { _ = f.Close() })
	return path, f
}

func TestFollowerSeesARecordAppearGrowAndFinish(t *testing.T) {
	path, f := followed(t)
	followTo(t, f, record.Awaited, 0)
	w := sample.Create(t, path, sample.Header("shop"), sample.Run(0, 1))
	followTo(t, f, record.Writing, 1)
	followTo(t, f, record.Writing, 0)

	// What was read is never read again, so spoiling it does no harm.
	spoiler, err := os.OpenFile(path, os.O_WRONLY, 0)
	sample.Must(t, err)
	_, err = spoiler.WriteString(strings.Repeat("?", 5000))
	sample.Must(t, errors.Join(err, spoiler.Close()))

	sample.Append(t, w, sample.Run(1, 1))
	sample.Finish(t, w)
	followTo(t, f, record.Done, 1)
}

func TestFollowerSeesTheWriterDie(t *testing.T) {
	path, f := followed(t)
	w := sample.Create(t, path, sample.Header("shop"))
	followTo(t, f, record.Writing, 0)
	sample.Append(t, w, sample.Run(0, 1))
	sample.Must(t, w.Close())
	followTo(t, f, record.Died, 1)
}

func TestFollowerGivesUpOnAnUnlockedFileOnlyWhenItStandsStill(t *testing.T) {
	path, f := followed(t)
	sample.Must(t, sample.Create(t, path, sample.Header("shop"), sample.Run(0, 1)).Close())
	followTo(t, f, record.Writing, 1)

	sample.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
	late := record.Follow(path)
	defer late.Close()
	followTo(t, late, record.Died, 1)
}

func TestFollowerReportsReplacementAndBadLines(t *testing.T) {
	path, f := followed(t)
	w := sample.Create(t, path, sample.Header("shop"))
	sample.Must(t, errors.Join(w.AppendRaw([]byte("oops")), w.Close()))
	if _, err := catchUp(f); err == nil || !strings.Contains(err.Error(), "line 2: ") {
		t.Errorf("got %v, want an error at line 2", err)
	}
	sample.Must(t, os.Truncate(path, 0))
	if _, err := catchUp(f); !errors.Is(err, record.ErrReplaced) {
		t.Errorf("got %v, want ErrReplaced", err)
	}
}

func TestFollowerIsBlindToHowTheBytesArrive(t *testing.T) {
	path, whole := followed(t)
	sample.Finish(t, sample.Create(t, path, sample.Header("shop"), sample.Run(0, 3)))
	want, err := catchUp(whole)
	sample.Must(t, err)
	data, err := os.ReadFile(path)
	sample.Must(t, err)

	rapid.Check(t, func(r *rapid.T) {
		file, err := os.CreateTemp(filepath.Dir(path), "")
		sample.Must(t, err)
		defer file.Close()
		f := record.Follow(file.Name())
		defer f.Close()
		var got []*record.Run
		for rest := data; len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(r, "bytes")
			_, err := file.Write(rest[:n])
			sample.Must(t, err)
			ended, err := catchUp(f)
			if err != nil {
				r.Fatal(err)
			}
			got, rest = append(got, ended...), rest[n:]
		}
		if f.State != record.Done || len(got) != 1 || len(got[0].Requests) != 400 || !cmp.Equal(want[0].Lines, got[0].Lines) {
			r.Fatalf("state %d with %d runs differs from one read of the whole", f.State, len(got))
		}
	})
}
