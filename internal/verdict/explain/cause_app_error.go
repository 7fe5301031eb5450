package explain

import "fmt"

var appError = cause{
	name:           AppError,
	summary:        "the app answered with an error of its own",
	symptoms:       answered | broken,
	podless:        true,
	circumstantial: true,
	fits: func(f *failure) bool {
		return f.symptom == answered || f.pod != nil && !f.inferred && f.hungUp()
	},
	evidence: func(f *failure) string {
		text := f.fate()
		if f.pod != nil {
			text += fmt.Sprintf(" on %s (%s)", f.pod.Name, f.phase())
		}
		if f.is(broken) {
			text += ", which closed it without a whole answer"
		}
		if f.usual() {
			text += ". Some ended so before the fault too"
		}
		return text
	},
	fix: func(f *failure) []Remedy {
		// A status that began with the fault is no good answer.
		if f.is(answered) && f.usual() {
			return []Remedy{f.remedy(InApp, "see the app's log. If that status is a good answer, name it with --accept")}
		}
		return []Remedy{f.remedy(InApp, "see the app's log")}
	},
}
