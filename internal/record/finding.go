package record

// Finding is a setting of the workload that lint says loses requests.
type Finding struct {
	Rule    string `json:"rule"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}
