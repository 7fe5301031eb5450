package lint

import (
	"cmp"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// index finds the workloads that an object is meant for, without a look at all the others.
//
// A tree of manifests often holds several apps, or several versions of one, with the same labels. So an object
// goes with the first of these that has a match: its own folder; the nearest folder at or above it that has
// workloads, with all below that; and the namespace that it names.
type index struct {
	workloads map[indexKey][]*workload
	// homes are the folders with a workload in or below them.
	homes map[string]bool
}

type indexKey struct {
	reach             reach
	folder, namespace string
	// label is one that the workload's pods have, or one of the keys below.
	label [2]string
}

type reach int

const (
	inFolder reach = iota
	belowFolder
	inNamespace
	// Jobs and bare pods are listed apart: with the workloads of their folder or, if it has none, of their home.
	otherInFolder
	otherAtHome
)

// Keys that no label can have.
const (
	anyNamespace = "*"
	byRef        = "the workload"
	byClaim      = "its claim"
)

// upwards returns a folder and those above it. The last is "", which is above relative and absolute paths alike.
func upwards(folder string) []string {
	all := []string{folder}
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		all = append(all, filepath.Dir(folder))
	}
	return append(all, "")
}

func newIndex(workloads []*workload) *index {
	x := &index{workloads: map[indexKey][]*workload{}, homes: map[string]bool{}}
	direct := map[string]bool{}
	for _, w := range workloads {
		if w.replicated() {
			direct[w.folder()] = true
			for _, folder := range upwards(w.folder()) {
				x.homes[folder] = true
			}
		}
	}
	for _, w := range workloads {
		keys := [][2]string{{}, {byRef, w.Kind + "/" + w.Name}}
		for key, value := range w.Spec.Template.Labels {
			keys = append(keys, [2]string{key, value})
		}
		for _, volume := range w.Spec.Template.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				keys = append(keys, [2]string{byClaim, volume.PersistentVolumeClaim.ClaimName})
			}
		}
		var areas []indexKey
		switch {
		case w.borrowed:
		case w.replicated():
			areas = append(above(w.folder(), belowFolder), indexKey{reach: inFolder, folder: w.folder()}, indexKey{reach: inNamespace})
		case direct[w.folder()]:
			areas = []indexKey{{reach: otherInFolder, folder: w.folder()}}
		default:
			areas = []indexKey{{reach: otherAtHome, folder: x.home(&w.object)}}
		}
		for _, key := range areas {
			for _, key.namespace = range []string{w.Namespace, anyNamespace} {
				for _, key.label = range keys {
					x.workloads[key] = append(x.workloads[key], w)
				}
			}
		}
	}
	return x
}

func (x *index) home(o *object) string {
	folders := upwards(o.folder())
	return folders[max(0, slices.IndexFunc(folders, func(folder string) bool { return x.homes[folder] }))]
}

func above(folder string, r reach) (areas []indexKey) {
	for _, folder := range upwards(folder) {
		areas = append(areas, indexKey{reach: r, folder: folder})
	}
	return areas
}

// find returns the workloads for an object. They have all of the keys, and pass the selector.
func (x *index) find(o *object, keys map[string]string, selector labels.Selector) []*workload {
	for _, area := range []indexKey{{reach: inFolder, folder: o.folder()}, {reach: belowFolder, folder: x.home(o)}, {reach: inNamespace}} {
		if found := x.matching(o, area, o.Namespace, keys, selector); len(found) > 0 {
			return found
		}
	}
	return nil
}

// others returns the Jobs and bare pods that a Service selects beside its first backend.
func (x *index) others(s *service) (found []*workload) {
	main := s.backends[0]
	for _, area := range append(above(main.folder(), otherAtHome), indexKey{reach: otherInFolder, folder: main.folder()}) {
		found = append(found, x.matching(&s.object, area, cmp.Or(s.Namespace, main.Namespace), s.Spec.Selector, labels.SelectorFromValidatedSet(s.Spec.Selector))...)
	}
	return found
}

func (x *index) matching(o *object, area indexKey, namespace string, keys map[string]string, selector labels.Selector) (found []*workload) {
	// A missing namespace stands for any, since charts often name it on some objects only.
	namespaces := []string{namespace, ""}
	switch {
	case area.reach == inNamespace && namespace == "":
		return nil
	case area.reach == inNamespace:
		namespaces = namespaces[:1]
	case namespace == "":
		namespaces = []string{anyNamespace}
	}
	for _, area.namespace = range namespaces {
		for _, w := range x.fewest(area, keys) {
			// Each kustomization is whole, and two of them are most often versions of one app.
			if apart := o.rendered && w.rendered && o.file != w.file; !apart && selector.Matches(labels.Set(w.Spec.Template.Labels)) {
				found = append(found, w)
			}
		}
	}
	return found
}

// fewest returns the workloads of an area that have the rarest of the keys.
func (x *index) fewest(area indexKey, keys map[string]string) []*workload {
	fewest := x.workloads[area]
	for key, value := range keys {
		if area.label = [2]string{key, value}; len(x.workloads[area]) < len(fewest) {
			fewest = x.workloads[area]
		}
	}
	return fewest
}

func (x *index) named(o *object, key, name string) []*workload {
	return x.find(o, map[string]string{key: name}, labels.Everything())
}
