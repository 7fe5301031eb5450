package undo

import (
	"fmt"
	"strings"
)

// Path leads to a field. An element made by Named picks from a list.
type Path []string

const namedPrefix = "name="

// Named is the element of a Path that picks the item with this name, such as a container.
func Named(name string) string { return namedPrefix + name }

func (p Path) String() string { return strings.Join(p, ".") }

// parent finds the map that holds the path's last element. It adds the maps that
// are missing on the way, which the API server drops again if they stay empty.
func (p Path) parent(object map[string]any) (map[string]any, error) {
	var at any = object
	for _, element := range p[:len(p)-1] {
		at = descend(at, element)
	}
	fields, isMap := at.(map[string]any)
	if !isMap {
		return nil, fmt.Errorf("it has no %s", p[:len(p)-1])
	}
	return fields, nil
}

func descend(at any, element string) any {
	switch at := at.(type) {
	case map[string]any:
		if at[element] == nil {
			at[element] = map[string]any{}
		}
		return at[element]
	case []any:
		for _, item := range at {
			if fields, _ := item.(map[string]any); fields["name"] == strings.TrimPrefix(element, namedPrefix) {
				return item
			}
		}
	}
	return nil
}

func (p Path) last() string { return p[len(p)-1] }

// managedKeys spells the path as managed fields do.
func (p Path) managedKeys() []string {
	keys := make([]string, len(p))
	for i, element := range p {
		keys[i] = "f:" + element
		if name, named := strings.CutPrefix(element, namedPrefix); named {
			keys[i] = fmt.Sprintf(`k:{"name":%q}`, name)
		}
	}
	return keys
}
