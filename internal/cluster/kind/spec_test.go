package kind

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestValidateNamesEveryMistake(t *testing.T) {
	wantError(t, Spec{Name: "My Lab", Workers: -1, Proxy: Proxy{Dataplane: "calico"}, Mesh: "linkerd", NodeImage: "--privileged"}.Validate(),
		`"My Lab"`, "workers", "cilium, iptables, ipvs, nftables", "sidecar or ambient", "1ms", `"--privileged"`)
	long := Default()
	long.Name = strings.Repeat("a", maxName+1)
	wantError(t, long.Validate(), "up to 49")
}

func TestDefaultImage(t *testing.T) {
	t.Setenv(ImageVariable, "")
	if spec := Default(); spec.Validate() != nil || !strings.Contains(spec.NodeImage, "@sha256:") {
		t.Errorf("the default %+v is not valid, or not pinned by digest", spec)
	}
	t.Setenv(ImageVariable, "mine:1")
	if got := Default().NodeImage; got != "mine:1" {
		t.Errorf("the image is %s, not the variable's", got)
	}
}

func TestOnlySchedulableNodesGetZones(t *testing.T) {
	for workers, want := range map[int][]string{0: {"zone-a"}, 2: {"", "zone-a", "zone-b"}, 4: {"", "zone-a", "zone-b", "zone-c", "zone-a"}} {
		var got []string
		for _, node := range (Spec{Workers: workers}).config(subnets{}, EngineInfo{}).Nodes {
			got = append(got, node.Labels[corev1.LabelTopologyZone])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d workers: the zones are %q, want %q", workers, got, want)
		}
	}
}

func TestProxySettingsReadBack(t *testing.T) {
	for _, dataplane := range slices.DeleteFunc(Dataplanes(), func(name string) bool { return name == Cilium }) {
		want := Proxy{Dataplane: dataplane, MinSyncPeriod: 90 * time.Second}
		config := Spec{Proxy: want}.config(subnets{}, EngineInfo{CgroupV2: true})
		if len(config.KubeadmConfigPatches) != 1 || !strings.Contains(config.KubeadmConfigPatches[0], " syncPeriod: 1m30s") {
			t.Errorf("want one patch, whose syncPeriod is not below the minimum: %q", config.KubeadmConfigPatches)
		}
		got, err := parseProxy(config.KubeadmConfigPatches[0] + "mode: " + string(config.Networking.KubeProxyMode))
		if err != nil || got != want {
			t.Errorf("read back %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestProxyDefaults(t *testing.T) {
	got, err := parseProxy("mode: \"\"\niptables:\n  minSyncPeriod: 0s\nnftables:\n  minSyncPeriod: 9s\n")
	if want := (Proxy{"iptables", time.Second}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	_, err = parseProxy("iptables: {minSyncPeriod: soon}")
	wantError(t, err, "kube-proxy's configuration")
}

func TestSubnets(t *testing.T) {
	for _, test := range []struct{ name, inspect, pods, services string }{
		{"Docker's defaults", `[{"IPAM":{"Config":[{"Subnet":"172.17.0.0/16"},{"Subnet":"fc00::/64"}]}},{"IPAM":{"Config":null}}]`, "10.244.0.0/16", "10.96.0.0/16"},
		{"a corner taken", `[{"IPAM":{"Config":[{"Subnet":"10.244.7.0/24"}]}}]`, "10.245.0.0/16", "10.96.0.0/16"},
		{"Podman with all of 10/8", `[{"subnets":[{"subnet":"10.0.0.0/8"}]}]`, "100.80.0.0/16", "100.96.0.0/16"},
	} {
		taken, err := parseNetworks([]byte(test.inspect))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := pickSubnets(taken); err != nil || got.pods.String() != test.pods || got.services.String() != test.services {
			t.Errorf("%s: got %s and %s, %v", test.name, got.pods, got.services, err)
		}
	}
	_, err := pickSubnets([]netip.Prefix{netip.MustParsePrefix("0.0.0.0/1")})
	wantError(t, err, "no free subnet")
}

func TestSubnetsNeverOverlap(t *testing.T) {
	network := rapid.Custom(func(t *rapid.T) netip.Prefix {
		second := rapid.SampledFrom([]byte{96, 244}).Draw(t, "base") + rapid.ByteMax(8).Draw(t, "offset")
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, second, rapid.Byte().Draw(t, "third")}), rapid.IntRange(8, 24).Draw(t, "bits")).Masked()
	})
	rapid.Check(t, func(t *rapid.T) {
		taken := rapid.SliceOf(network).Draw(t, "taken")
		got, err := pickSubnets(taken)
		if err != nil || got.pods.Overlaps(got.services) || slices.ContainsFunc(taken, got.pods.Overlaps) || slices.ContainsFunc(taken, got.services.Overlaps) {
			t.Fatalf("got %s and %s, %v", got.pods, got.services, err)
		}
	})
}
