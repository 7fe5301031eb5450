package kind

import (
	"fmt"
	"strings"
	"testing"
)

func TestDNSCache(t *testing.T) {
	server := func(ttl, rest string) string {
		return fmt.Sprintf(".:53 {\n  health {\n lameduck 5s\n }\n  kubernetes cluster.local in-addr.arpa {\n    %s\n  }\n  %s\n  reload\n}\n", ttl, rest)
	}
	for _, test := range []struct{ corefile, want string }{
		{server("ttl 30", "cache 30"), "30s"},
		{server("ttl 30", "cache 30 {\n disable success cluster.local\n disable denial cluster.local\n}"), "0s"},
		{server("ttl 30", "cache 30 {\n disable denial cluster.local\n}"), "30s"},
		{server("ttl 30", "cache 30 {\n disable success example.org\n}"), "30s"},
		{server("ttl 30", "cache { disable success }"), "0s"},
		{server("ttl 30", "# cache 30"), "0s"},
		{server("ttl 30", "cache 10 # briefly"), "10s"},
		{server("ttl 30", "cache 30 example.org"), "0s"},
		{server("ttl 30", "cache ."), "30s"},
		{server("ttl 120", "cache 30 {\n success 9984 60\n}"), "1m0s"},
		{server("ttl 1", "cache"), "5s"},
		{server("", "cache 30"), "5s"},
		{"example.org {\n cache 30\n}\n" + server("ttl 30", ""), "0s"},
		{server("ttl 30", "import custom/*.override"), "<nil>"},
		{".:53 {\n forward . 10.0.0.10\n cache 30\n}", "<nil>"},
		{"", "<nil>"},
	} {
		for _, corefile := range []string{test.corefile, strings.ReplaceAll(test.corefile, "\n", "\r\n")} {
			if got := fmt.Sprint(dnsCache(corefile)); got != test.want {
				t.Errorf("got %s, want %s, of:\n%s", got, test.want, corefile)
			}
		}
	}
}

func FuzzDNSCache(f *testing.F) {
	f.Add(". {\n kubernetes a {\n ttl 3\n }\n cache 1 a {\n disable success a\n success 1 2 3\n }\n}")
	f.Fuzz(func(_ *testing.T, corefile string) { dnsCache(corefile) })
}
