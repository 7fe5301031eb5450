package explain

import (
	"fmt"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

var deniedByPolicy = cause{
	name:     "denied-by-policy",
	summary:  "the mesh's authorization policy denied the request",
	symptoms: answered | broken,
	podless:  true,
	needs:    func(s *scene) bool { return s.run.Fault.Denies() && s.hop == nil },
	fits: func(f *failure) bool {
		if f.end < f.fault() || f.Backend != "" {
			return false
		}
		// A proxy that does not read HTTP can only close the connection.
		return f.Outcome == lines.Denied || f.Outcome == "status-403" || f.mesh() == "ambient" && f.Outcome == lines.Reset
	},
	evidence: func(f *failure) string {
		return fmt.Sprintf("%s, %s", f.fate(), relative(f.end, f.fault(), "the policy was applied"))
	},
	fix: elsewhere("allow the client's identity in the policy before any rule that denies it takes effect"),
}
