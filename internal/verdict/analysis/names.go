package analysis

import "path/filepath"

// DistinctNames names each result by its cell. Records of the same cell go by
// their files, so that neither a reader nor a CI system takes one for another.
func DistinctNames(results []*Result) map[*Result]string {
	cells, files := map[string]int{}, map[string]int{}
	for _, r := range results {
		cells[r.Name]++
		files[filepath.Base(r.File)]++
	}
	names := map[*Result]string{}
	for _, r := range results {
		switch base := filepath.Base(r.File); {
		case cells[r.Name] == 1 || r.File == "":
			names[r] = r.Name
		case files[base] == 1:
			names[r] = base
		default:
			names[r] = r.File
		}
	}
	return names
}
