package analysis

// SoFar is Result for a record that is still growing: it judges the runs so far as if no more were planned.
func (a *Analyzer) SoFar() *Result {
	header, early := *a.header, *a
	header.Cell.Spec.Runs = 0
	early.header = &header
	result := early.Result()
	result.Header = a.header
	return result
}
