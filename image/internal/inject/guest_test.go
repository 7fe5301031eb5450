//go:build e2e

package inject

import (
	"os"
	"os/exec"
	"testing"
)

const guestEnv = "INJECT_TEST_IN_GUEST"

// TestUnderStockKernel repeats the tests that depend on cgroup v2 or netem under
// Debian's kernel in QEMU, for machines whose own kernel has neither.
func TestUnderStockKernel(t *testing.T) {
	if os.Getenv(guestEnv) != "" {
		if r := newRig(t); r.host.node.Cgroups != 2 || !r.hasNetem() {
			t.Fatal("the guest lacks cgroup v2 or netem, so it proves nothing")
		}
		return
	}
	if _, err := exec.LookPath("qemu-system-x86_64"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs root and QEMU: see hack/testbed/README.md")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "../../../hack/testbed/guest", "env", guestEnv+"=1", self, "-test.v",
		"-test.run", "UnderStockKernel|Throttle|Exhaust|Delay|Stop|NoEndLeaves|Vanishes|DropIsSilence|Abilities").CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatal(err)
	}
}
