package explain

import (
	"cmp"
	"fmt"
)

var foreignPod = cause{
	name:     "foreign-pod-in-service",
	summary:  "the Service selects a pod that is not the workload's own, and that does not serve",
	symptoms: anySymptom,
	fits: func(f *failure) bool {
		return f.pod.Owner != "" && f.foreign() && !f.unsent && len(f.answersOf(f.pod)) == 0 &&
			// The pods of another release of the app are foreign too, and listen when they have started.
			(f.pod.Workload == nil || !happened(f.pod.Listened) || f.pod.Listened < f.began && f.is(answered))
	},
	evidence: func(f *failure) string {
		return clauses(fmt.Sprintf("%s, a pod of %s, has the labels that svc/%s selects, and answered no request well", f.pod.Name, f.pod.Owner, f.Service.Settings.Name), f.fate())
	},
	fix: func(f *failure) []Remedy {
		r := f.remedy(Elsewhere, fmt.Sprintf("give the pods of %s labels that svc/%s does not select, or narrow that Service's selector", f.pod.Owner, f.Service.Settings.Name))
		r.Workload, r.Service = cmp.Or(f.pod.Owner, r.Workload), f.Service.Settings.Name
		return []Remedy{r}
	},
}
