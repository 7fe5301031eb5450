package explain

// Names lists the causes of the table.
func Names() (names []string) {
	for _, c := range append(causes[:len(causes):len(causes)], &killedStarting) {
		names = append(names, c.name)
	}
	return names
}
