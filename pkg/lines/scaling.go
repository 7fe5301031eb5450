package lines

var scalingKinds = []Line{&Load{}, &Autoscaler{}, &Usage{}}

// Load is the start of one step of a load schedule. Steps count from 1, and the
// one after the schedule's last drops the load.
type Load struct {
	Head
	Step int `json:"step"`
	// Millicores, Mebibytes and Metric are totals over all replicas of the built-in server.
	Millicores int     `json:"millicores,omitempty"`
	Mebibytes  int     `json:"mebibytes,omitempty"`
	Metric     float64 `json:"metric,omitempty"`
	// Rate is requests a second for each client. Zero is the cell's own.
	Rate float64 `json:"rate,omitempty"`
}

// Autoscaler is a change to the workload's HorizontalPodAutoscaler.
type Autoscaler struct {
	Head
	Name string `json:"name"`
	Gone bool   `json:"gone,omitempty"`
	// Current and Desired are the replica counts of its status. Desired is 0 until it has a reading.
	Current int `json:"current"`
	Desired int `json:"desired"`
	// Readings are worded as in "cpu 180%/50%": the metric, its value and its target.
	Readings []string `json:"readings,omitempty"`
	// Able, Active and Limited are the reasons of the conditions AbleToScale, ScalingActive and ScalingLimited.
	Able    string `json:"able,omitempty"`
	Active  string `json:"active,omitempty"`
	Limited string `json:"limited,omitempty"`
}

// Usage is what a container's cgroup counted in the Duration up to T.
type Usage struct {
	Head
	Process
	Duration   float64 `json:"d"`
	Millicores float64 `json:"millicores"`
	Mebibytes  float64 `json:"mebibytes"` // at T
}

// Kind implements Line.
func (*Load) Kind() string { return "load" }

// Kind implements Line.
func (*Autoscaler) Kind() string { return "hpa" }

// Kind implements Line.
func (*Usage) Kind() string { return "usage" }
