package rules

import (
	"fmt"
	"net/netip"
	"os"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestIPVSWeightZeroIsNoBackend(t *testing.T) {
	if _, err := os.Stat("/proc/net/ip_vs"); err != nil {
		t.Skip("needs IPVS, which hack/testbed/guest has")
	}
	for _, service := range []netip.AddrPort{shop, shop6} {
		t.Run(service.String(), func(t *testing.T) {
			nodetest.Need(t, "ipvsadm")
			proxies[0].start(t, service) // kube-proxy writes KUBE-SERVICES in this mode too
			t.Cleanup(func() { nodetest.Run(t, "ipvsadm --clear", "") })
			var script string
			for _, f := range frontends(service, pods(service, 1, 2)) {
				script += fmt.Sprintf("-A -%c %s -s rr\n", f.protocol[0], f.AddrPort)
				for _, backend := range f.backends {
					script += fmt.Sprintf("-a -%c %s -r %s -m -w 1\n", f.protocol[0], f.AddrPort, backend)
				}
			}
			nodetest.Run(t, "ipvsadm --restore", script)
			if name, err := Dataplane(); name != "ipvs" {
				t.Errorf("the dataplane is %q, %v", name, err)
			}
			got := follow(t, service)
			for i, want := range [][]int{{1, 2}, {2}, {}} {
				if i > 0 {
					nodetest.Run(t, fmt.Sprintf("ipvsadm -e -t %s -r %s -m -w 0", service, pods(service, i)[0]), "")
				}
				wantBackends(t, nodetest.Await[*lines.Rules](t, got, i+1)[i], pods(service, want...))
			}
		})
	}
}
