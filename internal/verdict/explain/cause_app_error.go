package explain

var appError = cause{
	name:     "app-error",
	summary:  "the app answered with an error of its own",
	symptoms: answered | broken,
	podless:  true,
	fits: func(f *failure) bool {
		return f.symptom == answered || f.pod != nil && !f.inferred && f.hungUp()
	},
	evidence: func(f *failure) string {
		text := f.fate()
		if f.pod != nil {
			text += " on " + f.pod.Name
		}
		if f.is(broken) {
			text += ", which closed it without a whole answer"
		}
		if f.failedAtRest(f.Outcome) {
			text += ". Some ended so before the fault too"
		}
		return text
	},
	fix: func(f *failure) string {
		if f.is(answered) {
			return "see the app's log. If that status is a good answer, name it with --accept"
		}
		return "see the app's log"
	},
}
