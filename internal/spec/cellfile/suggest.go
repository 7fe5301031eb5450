package cellfile

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Closest returns the choice that word is most likely a slip for, or "".
func Closest(word string, choices []string) string {
	word = strings.ToLower(word)
	best, least := "", 2+len(word)/5
	if len(word) > 200 {
		return ""
	}
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance <= least && distance < len(word) && (best == "" || distance < least) {
			best, least = choice, distance
		}
	}
	return best
}

// suggest returns the path, below section, that an unknown key was meant to be, and advice in words.
func suggest(key string, section reflect.Type) (meant, advice string) {
	var keys []string
	for _, f := range fieldsOf(section) {
		keys = append(keys, f.key)
	}
	if section == reflect.TypeFor[cell.Cell]() {
		keys = append(keys, matrixKey)
	}
	for _, guess := range []string{nested(key, section, 3), Closest(key, keys), partOf(key, keys)} {
		if guess != "" {
			return guess, fmt.Sprintf("did you mean %s?", asYAML(guess))
		}
	}
	return "", "the keys are " + strings.Join(keys, ", ")
}

// nested finds a key that is right, but belongs further in, or is written with dots.
func nested(key string, section reflect.Type, depth int) string {
	if depth == 0 {
		return ""
	}
	head, rest, dotted := strings.Cut(key, ".")
	for _, f := range fieldsOf(section) {
		if f.key == key {
			return key
		}
		if inner := sectionOf(f.typ); dotted && f.key == head && inner != nil && nested(rest, inner, depth) == rest {
			return key
		}
	}
	for _, f := range fieldsOf(section) {
		if inner := sectionOf(f.typ); inner != nil {
			if path := nested(key, inner, depth-1); path != "" {
				return join(f.key, path)
			}
		}
	}
	return ""
}

// partOf finds our key in Kubernetes' longer name, such as period in periodSeconds, or the reverse.
func partOf(key string, keys []string) string {
	key = strings.ToLower(key)
	for _, ours := range keys {
		lower := strings.ToLower(ours)
		if min(len(key), len(ours)) > 3 && (strings.Contains(key, lower) || strings.Contains(lower, key)) {
			return ours
		}
	}
	return ""
}

// asYAML writes a.b.c as "a: {b: {c: ...}}".
func asYAML(path string) string {
	depth := strings.Count(path, ".")
	if depth == 0 {
		return path
	}
	return strings.ReplaceAll(path, ".", ": {") + ": ..." + strings.Repeat("}", depth)
}
