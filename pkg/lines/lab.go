package lines

var labKinds = []Line{&Act{}, &Evidence{}}

// Act is one step of a fault's plan, carried out between T and End.
type Act struct {
	Head
	End   float64 `json:"t1"`
	Phase string  `json:"phase,omitempty"` // prepare, inject, heal or restore
	Op    string  `json:"op,omitempty"`
	On    string  `json:"on,omitempty"` // the pod, node or workload
	Node  string  `json:"node,omitempty"`
}

// Evidence says whether a fault left the trace that its plan names.
type Evidence struct {
	Head
	What   string `json:"what"`
	Seen   bool   `json:"seen"`
	Detail string `json:"detail,omitempty"`
}

// Kind implements Line.
func (*Act) Kind() string { return "act" }

// Kind implements Line.
func (*Evidence) Kind() string { return "evidence" }
