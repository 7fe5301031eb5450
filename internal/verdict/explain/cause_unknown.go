package explain

// unknown is what is left. Its evidence says what the record does show.
var unknown = cause{
	name:    Unknown,
	summary: "unknown: nothing in the record explains it",
	evidence: func(f *failure) string {
		text := f.fate()
		if f.Error != "" && !f.header.Policy.BareRequests {
			text += " (" + f.Error + ")"
		}
		if happened(f.fault()) {
			text += ". It began " + relative(f.T, f.fault(), "the fault")
		}
		return text + f.whereabouts()
	},
	fix: func(*failure) []Remedy { return nil },
}
