package undo

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Changing a field takes it from its managers, and putting the value back does
// not return it: Helm's next apply of another value would conflict with the lab.
// So an undo also puts back the managed fields.

// fieldSet is the tree of a managed fields entry.
type fieldSet map[string]fieldSet

func setOf(manager metav1.ManagedFieldsEntry) fieldSet {
	set := fieldSet{}
	if manager.FieldsV1 != nil {
		_ = json.Unmarshal(manager.FieldsV1.GetRawBytes(), &set) // the API server has checked it
	}
	return set
}

// at returns the part of the set that lies at or under keys, or nil.
func (s fieldSet) at(keys []string) fieldSet {
	child, has := s[keys[0]]
	if !has {
		return nil
	}
	if len(keys) > 1 {
		if child = child.at(keys[1:]); child == nil {
			return nil
		}
	}
	return fieldSet{keys[0]: child}
}

func (s fieldSet) add(other fieldSet) {
	for key, child := range other {
		if s[key] == nil {
			s[key] = fieldSet{}
		} else if len(s[key]) == 0 && len(child) > 0 {
			s[key]["."] = fieldSet{} // how a member that has children is written
		}
		s[key].add(child)
	}
}

// remove takes out what lies at keys, and the branches that led only there.
func (s fieldSet) remove(keys []string) {
	child, has := s[keys[0]]
	if !has {
		return
	}
	if len(keys) > 1 {
		child.remove(keys[1:])
		if _, itself := child["."]; len(child) > 1 || len(child) == 1 && !itself {
			return
		}
	}
	delete(s, keys[0])
}

// ownersOf returns the managers of a path, each with only its share of it.
func ownersOf(managers []metav1.ManagedFieldsEntry, path Path) []metav1.ManagedFieldsEntry {
	var owners []metav1.ManagedFieldsEntry
	for _, manager := range managers {
		if share := setOf(manager).at(path.managedKeys()); share != nil {
			owners = append(owners, withSet(manager, share))
		}
	}
	return owners
}

// isOurs reports whether a manager's change to the entry's field is the lab's doing.
func (e Entry) isOurs(manager metav1.ManagedFieldsEntry) bool {
	return manager.Manager == fieldManager || e.Lent && manager.Manager == "kube-controller-manager"
}

// handBack takes an entry's path from the lab and gives it to those who had it.
func handBack(managers []metav1.ManagedFieldsEntry, entry Entry) []metav1.ManagedFieldsEntry {
	var after []metav1.ManagedFieldsEntry
	for _, manager := range managers {
		if entry.isOurs(manager) {
			set := setOf(manager)
			if set.remove(entry.Path.managedKeys()); len(set) == 0 {
				continue
			}
			manager = withSet(manager, set)
		}
		after = append(after, manager)
	}
	for _, owner := range entry.Owners {
		i := slices.IndexFunc(after, func(m metav1.ManagedFieldsEntry) bool {
			return m.Manager == owner.Manager && m.Operation == owner.Operation && m.Subresource == owner.Subresource
		})
		if i < 0 {
			after = append(after, owner)
			continue
		}
		set := setOf(after[i])
		set.add(setOf(owner))
		after[i] = withSet(after[i], set)
	}
	if len(after) == 0 {
		return []metav1.ManagedFieldsEntry{{}} // an empty list would mean "leave them as they are"
	}
	return after
}

func withSet(manager metav1.ManagedFieldsEntry, set fieldSet) metav1.ManagedFieldsEntry {
	text, _ := json.Marshal(set) // maps of maps always encode
	manager.FieldsV1 = metav1.NewFieldsV1(string(text))
	return manager
}
