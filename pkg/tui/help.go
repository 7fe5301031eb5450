package tui

import (
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/x/ansi"

	"github.com/kubectl-lab/kubectl-lab/internal/render/timeline"
)

// helpView lists every key, in two columns, and then the glyphs of the timeline.
func (m *model) helpView() []string {
	anywhere := []key.Binding{keyUp, keyDown, keyPageUp, keyPageDown, keyFirst, keyLast, keyOpen, keyBack}
	if m.mode != browsing {
		anywhere = append(anywhere, keyFollow)
	}
	if m.check.of != nil {
		anywhere = append(anywhere, keyCheck)
	}
	left := append(m.keyList("Anywhere", append(anywhere, m.quitKey())...), m.keyList("Table", keyFilter, keySort, keyReverse)...)
	right := m.keyList("Timeline", keyLeft, keyRight, keyFarLeft, keyFarRight, keyZoomIn, keyZoomOut, keyWhole, keyAction,
		keyNextFailure, keyPrevFailure, keyNextEvent, keyPrevEvent, hintRun, keyDetail)
	height := max(len(left), len(right))
	out, right := exactly(left, height), exactly(right, height)
	for i := range out {
		out[i] = pad(out[i], min(40, m.width/2)) + right[i]
	}
	if m.height > 26 {
		out = append(out, "")
	}
	for _, entry := range timeline.Legend {
		out = append(out, "  "+m.tones[entry.Tone].paint(strings.Repeat(string(entry.Glyph), 3))+"    "+entry.Long)
	}
	return out
}

func (t theme) keyList(heading string, bindings ...key.Binding) []string {
	out := []string{t.strong.paint(heading)}
	for _, binding := range bindings {
		out = append(out, "  "+t.tones[timeline.Accent].paint(pad(binding.Help().Key, 7))+binding.Help().Desc)
	}
	return out
}

// hints is the footer: as many of the keys as fit, and always the ones for help and for quitting.
func (m *model) hints(bindings ...key.Binding) string {
	hint := func(b key.Binding) string { return b.Help().Key + " " + m.faint.paint(b.Help().Desc) }
	always := hint(keyHelp) + "  " + hint(m.quitKey())
	var line string
	for _, binding := range bindings {
		if longer := line + hint(binding) + "  "; ansi.StringWidth(longer+always) <= m.width {
			line = longer
		}
	}
	return line + always
}

func (m *model) quitKey() key.Binding {
	switch {
	case m.stopping:
		return bind("q", "leave the view", keyQuit.Keys()...)
	case m.mode == working:
		return bind("q", "stop", keyQuit.Keys()...)
	}
	return keyQuit
}
