package tui

import "github.com/charmbracelet/bubbles/key"

func bind(label, does string, keys ...string) key.Binding {
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(label, does))
}

var (
	keyUp       = bind("↑ k", "up", "up", "k")
	keyDown     = bind("↓ j", "down", "down", "j")
	keyPageUp   = bind("pgup", "a page up", "pgup", "ctrl+b")
	keyPageDown = bind("pgdn", "a page down", "pgdown", "ctrl+f", " ")
	keyFirst    = bind("g", "to the start", "g", "home")
	keyLast     = bind("G", "to the end", "G", "end")
	keyOpen     = bind("enter", "open", "enter")
	keyBack     = bind("esc", "back", "esc", "backspace")
	keyFollow   = bind("f", "follow the live run", "f")
	keyCheck    = bind("c", "the check as a whole", "c")
	keyHelp     = bind("?", "keys", "?")
	keyQuit     = bind("q", "quit", "q", "ctrl+c")
	keySuspend  = bind("ctrl+z", "suspend", "ctrl+z")

	keyFilter  = bind("/", "filter", "/")
	keySort    = bind("s", "sort", "s")
	keyReverse = bind("S", "reverse the order", "S")

	keyLeft        = bind("← h", "earlier", "left", "h")
	keyRight       = bind("→ l", "later", "right", "l")
	keyFarLeft     = bind("H", "half a screen earlier", "H", "shift+left")
	keyFarRight    = bind("L", "half a screen later", "L", "shift+right")
	keyZoomIn      = bind("+", "zoom in", "+", "=")
	keyZoomOut     = bind("-", "zoom out", "-", "_")
	keyWhole       = bind("0", "the whole run", "0")
	keyAction      = bind("a", "the fault and its effects", "a")
	keyNextFailure = bind("n", "next failure", "n")
	keyPrevFailure = bind("N", "previous failure", "N", "p")
	keyNextEvent   = bind("e", "next event", "e", "tab")
	keyPrevEvent   = bind("E", "previous event", "E", "shift+tab")
	keyNextRun     = bind("]", "next run", "]")
	keyPrevRun     = bind("[", "previous run", "[")
	keyDetail      = bind("enter", "the failure in full", "enter")

	// hintZoom and hintRun stand for two keys in the footer.
	hintZoom = bind("+ -", "zoom", "+")
	hintRun  = bind("[ ]", "run", "]")
)
