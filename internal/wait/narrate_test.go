package wait

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLongWaitsSpeak(t *testing.T) {
	for name, c := range map[string]struct {
		waits func(context.Context)
		want  []string
	}{
		"a short one is silent": {func(ctx context.Context) { _ = Out(ctx, 4*time.Second, "a") }, nil},
		"a long one reminds": {
			func(ctx context.Context) { _ = Out(ctx, 30*time.Second, "a") },
			[]string{"5s waiting up to 25s more: a", "20s waiting up to 10s more: a"},
		},
		"the reason and the context's deadline count": {func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
			defer cancel()
			w := Begin(ctx, time.Hour, "a")
			defer w.End()
			w.Because("b")
			<-ctx.Done()
		}, []string{"5s waiting up to 3s more: b"}},
		"one with no limit says so, until it learns one": {func(ctx context.Context) {
			w := Begin(ctx, NoLimit, "a")
			defer w.End()
			time.Sleep(10 * time.Second)
			w.EndsIn(time.Minute)
			time.Sleep(11 * time.Second)
		}, []string{"5s waiting with no limit, 5s so far: a", "20s waiting up to 50s more: a"}},
		"the inner one speaks for both": {func(ctx context.Context) {
			defer Begin(ctx, time.Minute, "outer").End()
			_ = Out(ctx, 12*time.Second, "inner")
		}, []string{"5s waiting up to 7s more: inner"}},
		"the outer one speaks for many short ones": {func(ctx context.Context) {
			defer Begin(ctx, time.Minute, "outer").End()
			for range 4 {
				_ = Out(ctx, 3*time.Second, "inner")
			}
		}, []string{"5s waiting up to 55s more: outer"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, said := time.Now(), make(chan string, 10)
			c.waits(Narrated(t.Context(), func(text string) { said <- fmt.Sprint(time.Since(began), " ", text) }))
			time.Sleep(time.Minute)
			var got []string
			for len(said) > 0 {
				got = append(got, <-said)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		})
	}
}
