package explain

// Names lists the causes of the table.
func Names() (names []string) {
	for _, c := range causes {
		names = append(names, c.name)
	}
	return names
}
