package tui

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// BenchmarkKeyPress times a key and its frame at 160x50, on a tour of every
// view. The hardest record has its million lines in one run, and 30,000 failures.
func BenchmarkKeyPress(b *testing.B) {
	tour := append([]string{"s", "enter", "enter"}, strings.Split("0lLHnN"+strings.Repeat("+", 24)+"nle"+strings.Repeat("-", 24)+"aGg?x", "")...)
	tour = append(tour, "esc", "esc")
	open := func(requests int) *model {
		run := sample.Run(0, 0)
		template := run.Requests[:2]
		run.Requests, run.End = nil, run.Start+float64(requests)*4
		for i := range requests {
			request := template[i%2]
			if request.T, request.Duration = run.Start+float64(i)*4, float64(i%1000)/10; i%100 < 3 {
				request.Outcome = lines.Refused
			}
			run.Requests = append(run.Requests, request)
		}
		path := filepath.Join(b.TempDir(), "big.jsonl")
		sample.Finish(b, sample.Create(b, path, sample.Header("big"), run))
		m := loaded(path)()
		m.Update(tea.WindowSizeMsg{Width: 160, Height: 50})
		return m
	}
	walk := func(m *model) (total, slowest time.Duration) {
		for _, name := range tour {
			began := time.Now()
			m.Update(keyOf(name))
			m.View()
			total, slowest = total+time.Since(began), max(slowest, time.Since(began))
		}
		return total, slowest
	}
	small, large := open(1000), open(1_000_000)
	var baseline, total, slowest time.Duration
	for b.Loop() {
		took, _ := walk(small)
		baseline += took
		took, worst := walk(large)
		total, slowest = total+took, max(slowest, worst)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()*1000/float64(b.N*len(tour)), "ms/key")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	b.ReportMetric(float64(total)/float64(baseline), "x-1000-lines")
}
