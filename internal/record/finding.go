package record

// Finding is a setting of the workload that lint says loses requests.
type Finding struct {
	Rule    string `json:"rule"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// Finding returns the first finding of one of lint's rules.
func (s *Subject) Finding(rule string) (_ Finding, found bool) {
	for _, f := range s.Findings {
		if f.Rule == rule {
			return f, true
		}
	}
	return Finding{}, false
}
