package lines

var serverKinds = []Line{&Transition{}, &Stopping{}, &Stall{}, &App{}, &Probe{}}

// Transition is a state change in the built-in server. Two are read by the
// judge: machine "exit" on "exit.request" is the stop signal, and machine
// "drain" to "stop intake" is the listener closing.
type Transition struct {
	Head
	At      float64 `json:"at"` // when it happened; T is when it was written
	Pod     string  `json:"p"`
	Machine string  `json:"m"`
	From    string  `json:"from,omitempty"`
	To      string  `json:"to"`
	On      string  `json:"on,omitempty"`
}

// Stopping is a gRPC server beginning its graceful stop.
type Stopping struct {
	Head
	Pod string `json:"p"`
}

// Stall is the "start" or the "end" of a stall, as the server saw it.
type Stall struct {
	Head
	Pod   string   `json:"p"`
	Phase string   `json:"phase"`
	Held  *float64 `json:"held,omitempty"` // its length, on "end"
}

// App is a step in the built-in server's life: "start", "listening",
// "intake-stopped" or "exit".
type App struct {
	Head
	Pod  string `json:"p"`
	What string `json:"what"`
}

// Probe is the built-in server's answer to a kubelet probe.
type Probe struct {
	Head
	Pod    string `json:"p"`
	Probe  string `json:"k"`
	Status int    `json:"s"`
}

// Kind implements Line.
func (*Transition) Kind() string { return "rec" }

// Kind implements Line.
func (*Stopping) Kind() string { return "stopping" }

// Kind implements Line.
func (*Stall) Kind() string { return "stall" }

// Kind implements Line.
func (*App) Kind() string { return "app" }

// Kind implements Line.
func (*Probe) Kind() string { return "probe" }
