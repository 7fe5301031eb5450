package record

// Drain is what became of the drain of one node.
type Drain struct {
	Node string `json:"node"`
	// Blocked says which pod a disruption budget kept on the node for good, and why.
	Blocked string `json:"blocked,omitempty"`
	// Stayed names the pods of the system that the lab left on the node, but for those of DaemonSets.
	Stayed []string `json:"stayed,omitempty"`
	// Unplaced names the successors that fit on no other node, and so came back only after the uncordon.
	Unplaced []string `json:"unplaced,omitempty"`
}
