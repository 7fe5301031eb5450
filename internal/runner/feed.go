package runner

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/runner/observed"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// feed takes the lines of every source. They always update the view, and during
// a run they also go, every one, into the run and its record.
type feed struct {
	view *observed.View

	mu  sync.Mutex
	run *record.Assembler // nil between runs; the one that reads a file, so that both see the same run
	// Until the run's opening is written, its lines wait in early.
	early  [][]byte
	writer *record.Writer
}

func newFeed() *feed { return &feed{view: observed.New()} }

// receive takes a batch from labd.
func (f *feed) receive(batch []json.RawMessage) {
	f.mu.Lock()
	defer f.mu.Unlock()
	decoded := make([]lines.Line, 0, len(batch))
	for _, raw := range batch {
		// An unreadable line is left out, and the judge sees the gap in the numbers.
		if line, _ := lines.Unmarshal(raw); line != nil {
			decoded = append(decoded, line)
			f.keep(raw)
		}
	}
	f.view.Apply(decoded...)
}

// emit takes a line of the plugin's own.
func (f *feed) emit(line lines.Line) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.encodeAndKeep(line)
}

func (f *feed) encodeAndKeep(line lines.Line) {
	if raw, err := lines.Marshal(line); err == nil {
		f.keep(raw)
	}
}

func (f *feed) keep(raw []byte) {
	if f.run == nil {
		return
	}
	if _, err := f.run.Add(raw); err != nil {
		return // it would make the whole record unreadable
	}
	if f.writer == nil {
		f.early = append(f.early, raw)
		return
	}
	_ = f.writer.AppendRaw(raw) // the end of the run reports the writer's error
}

// begin starts to keep lines, after a snapshot. It comes before the run's start
// is stamped, so that no line of the run can be missed.
func (f *feed) begin() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.run, f.early, f.writer = record.OpenRun(), nil, nil
	f.view.Read(func(state *observed.State) {
		for _, line := range state.Snapshot() {
			f.encodeAndKeep(line)
		}
	})
}

// open writes the run's opening and the lines so far.
func (f *feed) open(writer *record.Writer, opening record.Opening) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := writer.StartRun(opening); err != nil {
		return err
	}
	for _, raw := range f.early {
		_ = writer.AppendRaw(raw) // as in keep
	}
	f.run.Run.Opening, f.early, f.writer = opening, nil, writer
	return nil
}

// soFar returns the run as it stands, closed as given.
func (f *feed) soFar(closing record.Closing) *record.Run {
	f.mu.Lock()
	defer f.mu.Unlock()
	run := *f.run.Run
	run.Closing, run.Requests, run.Lines = closing, slices.Clip(run.Requests), slices.Clip(run.Lines)
	return &run
}

// end stops keeping lines and returns the run. If it was opened, the closing is written.
func (f *feed) end(closing record.Closing) (*record.Run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	run, writer := f.run.Run, f.writer
	f.run, f.early, f.writer = nil, nil, nil
	// A run that is cut short ends with its last line, so that it leaves out no failure that it holds.
	if closing.Void != nil {
		f.view.Read(func(state *observed.State) { closing.End = max(closing.End, run.Start, state.Latest) })
	}
	run.Closing = closing
	if writer == nil {
		return run, nil
	}
	return run, writer.EndRun(closing)
}
