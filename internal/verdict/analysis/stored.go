package analysis

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/judge"
)

// NoteStored adds a warning if the verdict that the record holds differs from
// ours in anything but wording. A record with no verdict has nil.
func (r *Result) NoteStored(stored json.RawMessage) {
	if stored == nil {
		return
	}
	if difference := storedDifference(stored, r.Verdict); difference != "" {
		r.Warnings = append(r.Warnings, "The verdict stored in the record differs from this one, which comes from its runs alone: "+difference+".")
		r.noteLoss(stored)
	}
}

// noteLoss withholds a pass from a record that failed, and has since lost the runs or the lines that showed it.
func (r *Result) noteLoss(stored json.RawMessage) {
	var then struct {
		Decision judge.Decision
		Checks   []struct{ Facts struct{ Failures int } }
	}
	if json.Unmarshal(stored, &then) != nil || then.Decision != judge.Fails || r.Status() != StatusOK || r.Header.Policy.Lenient {
		return
	}
	gone := -r.Failures - r.Uncounted
	for _, check := range then.Checks {
		gone += check.Facts.Failures
	}
	// A later judge may rightly void what an earlier one failed, if it can put the failures down to the lab.
	if v := &r.Verdict; v.Counted < len(then.Checks) && (gone > 0 || r.Uncounted == 0) {
		v.Decision, v.Overruled = judge.Void, true
		v.Why = fmt.Sprintf("The record failed when it was written, and only %d of its %s can still be counted. Fetch it again, or run the test again.",
			v.Counted, words.Plural(len(then.Checks), "run"))
	}
}

func storedDifference(stored json.RawMessage, verdict judge.Verdict) string {
	var theirs, ours any
	encoded, err := json.Marshal(verdict)
	if err != nil || json.Unmarshal(encoded, &ours) != nil || json.Unmarshal(stored, &theirs) != nil {
		return "the two cannot be compared"
	}
	// The decision matters most, and the order of keys would put it after the checks.
	if object, _ := theirs.(map[string]any); object["decision"] != string(verdict.Decision) {
		return differ("the decision", object["decision"], string(verdict.Decision))
	}
	return differ("verdict", theirs, ours)
}

// laterFacts are those that later versions of the reference add.
var laterFacts = []string{"period", "reconnects"}

// differ words the first difference between two decoded JSON values, or returns nothing.
func differ(path string, theirs, ours any) string {
	switch o := ours.(type) {
	case map[string]any:
		if number, bare := theirs.(float64); bare && o["unit"] != nil { // format /1 has no units
			return differ(path, number, o["value"])
		}
		if t, ok := theirs.(map[string]any); ok {
			return differObjects(path, t, o)
		}
	case []any:
		if t, ok := theirs.([]any); ok {
			if len(t) != len(o) {
				return fmt.Sprintf("%s has %d entries there and %d here", path, len(t), len(o))
			}
			for i := range o {
				if difference := differ(fmt.Sprintf("%s[%d]", path, i), t[i], o[i]); difference != "" {
					return difference
				}
			}
			return ""
		}
	default:
		if theirs == ours { // ours is comparable, so this cannot panic
			return ""
		}
	}
	t, _ := json.Marshal(theirs)
	o, _ := json.Marshal(ours)
	return fmt.Sprintf("%s is %.60s there and %.60s here", path, t, o)
}

func differObjects(path string, theirs, ours map[string]any) string {
	keys := maps.Clone(ours)
	maps.Copy(keys, theirs)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		t, there := theirs[key]
		o, here := ours[key]
		_, isText := o.(string)
		switch {
		case isText && (key == "why" || key == "tail" && there), !here && slices.Contains(laterFacts, key):
		case there != here:
			return fmt.Sprintf("only one of them has %s.%.60s", path, key)
		default:
			if difference := differ(path+"."+key, t, o); difference != "" {
				return difference
			}
		}
	}
	return ""
}
