// Package version tells which build this is.
package version

import "runtime/debug"

// Module is the project's module path.
const Module = "github.com/kubectl-lab/kubectl-lab"

// release is set by the linker in a release build.
var release string

// String returns the release, or else the module version that Go stamped, or else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
