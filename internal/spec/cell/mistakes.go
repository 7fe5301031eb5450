package cell

import (
	"fmt"
	"slices"
	"strings"
)

// Mistake is one thing that is wrong with a cell.
type Mistake struct {
	// Path names the field, as in spec.server.replicas.
	Path    string
	Problem string
}

// Mistakes is all that is wrong with a cell.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	texts := make([]string, len(m))
	for i, mistake := range m {
		texts[i] = mistake.Path + ": " + mistake.Problem
	}
	return strings.Join(texts, "\n")
}

// field collects the mistakes at one path and below it.
type field struct {
	path  string
	found *Mistakes
}

func (f field) at(key string) field {
	if f.path != "" {
		key = f.path + "." + key
	}
	return field{key, f.found}
}

func (f field) wrong(problem string, args ...any) {
	*f.found = append(*f.found, Mistake{f.path, fmt.Sprintf(problem, args...)})
}

func (f field) count(n, least, most int) {
	if n < least || n > most {
		f.wrong("%d is out of range: use %d to %d", n, least, most)
	}
}

// longestSetting bounds every duration, to catch a slip of the unit.
const longestSetting = 3600 * Second

func (f field) duration(d, least Duration) {
	if d < least || d > longestSetting {
		f.wrong("%s is out of range: use %s to 1h", d, least)
	}
}

// wholeSeconds checks a duration that goes into a pod's spec.
func (f field) wholeSeconds(d, least Duration) {
	if d%Second != 0 {
		f.wrong("Kubernetes takes only whole seconds here, not %s", d)
		return
	}
	f.duration(d, least)
}

func oneOf[T ~string](f field, value T, choices []T) {
	if slices.Contains(choices, value) {
		return
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	f.wrong("%q is not one of %s", value, strings.Join(names, ", "))
}
