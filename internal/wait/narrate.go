package wait

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// quietFor is how long a wait may last without a word.
	quietFor    = 5 * time.Second
	remindEvery = 15 * time.Second
	// NoLimit is the limit of a wait that only its context ends.
	NoLimit time.Duration = math.MaxInt64
)

// narrator speaks for the waits under one context.
type narrator struct {
	say func(string)

	mu    sync.Mutex
	waits []*Wait // oldest first
	spoke time.Time
}

type narratorKey struct{}

// Narrated returns a context whose long waits say what they wait for. Its descendants
// keep that, so a clean-up after an interrupt has a voice too.
func Narrated(ctx context.Context, say func(string)) context.Context {
	return context.WithValue(ctx, narratorKey{}, &narrator{say: say})
}

// Wait is a wait under way.
type Wait struct {
	narrator *narrator
	timer    *time.Timer
	began    time.Time
	limit    time.Duration
	why      string
}

// Begin notes a wait of at most limit, or of ctx's own if that is shorter. Why is
// a clause on what is still missing, such as "pod a is not ready". End the wait.
func Begin(ctx context.Context, limit time.Duration, why string) *Wait {
	n, narrated := ctx.Value(narratorKey{}).(*narrator)
	if !narrated {
		n = &narrator{say: func(string) {}}
	}
	w := &Wait{narrator: n, began: time.Now(), limit: limit, why: why}
	if deadline, bounded := ctx.Deadline(); bounded {
		w.limit = min(limit, time.Until(deadline))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waits, w.timer = append(n.waits, w), time.AfterFunc(quietFor, w.speak)
	return w
}

// Because replaces the reason, unless the new one is empty.
func (w *Wait) Because(why string) {
	w.narrator.mu.Lock()
	defer w.narrator.mu.Unlock()
	if why != "" {
		w.why = why
	}
}

// EndsIn replaces the limit, for a wait that learns it as it goes.
func (w *Wait) EndsIn(left time.Duration) {
	w.narrator.mu.Lock()
	defer w.narrator.mu.Unlock()
	w.limit = time.Since(w.began) + left
}

// End ends the wait. Nothing is said of it afterwards.
func (w *Wait) End() {
	n := w.narrator
	n.mu.Lock()
	defer n.mu.Unlock()
	w.timer.Stop()
	n.waits = slices.DeleteFunc(n.waits, func(other *Wait) bool { return other == w })
}

func (w *Wait) speak() {
	n := w.narrator
	n.mu.Lock()
	defer n.mu.Unlock()
	i, left := slices.Index(n.waits, w), w.limit-time.Since(w.began)
	// A wait within this one knows better what is missing.
	lasting := func(inner *Wait) bool { return time.Since(inner.began) > quietFor-time.Second }
	switch {
	case i < 0:
	case left <= 0 || slices.ContainsFunc(n.waits[i+1:], lasting) || time.Since(n.spoke) < quietFor:
		w.timer.Reset(time.Second)
	default:
		n.spoke = time.Now()
		length := fmt.Sprintf("up to %s more", max(left.Round(time.Second), time.Second))
		if w.limit == NoLimit {
			length = fmt.Sprintf("with no limit, %s so far", time.Since(w.began).Round(time.Second))
		}
		n.say(fmt.Sprintf("waiting %s: %s", length, w.why))
		w.timer.Reset(remindEvery)
	}
}
