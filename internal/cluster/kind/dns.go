package kind

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// CoreDNS's defaults, in seconds: the TTL of a Service's records, and the bounds that the cache puts on a TTL.
const (
	recordTTL               = 5
	cacheLeast, cacheAtMost = 5, 3600
)

// ReadDNSCache returns how long the cluster's DNS may repeat an answer about a Service.
// That is no time at all with the Corefile of a recent kubeadm. It returns nil if the Corefile does not tell.
func ReadDNSCache(ctx context.Context, client kubernetes.Interface) (*cell.Duration, error) {
	config, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read CoreDNS's configuration: %w", err)
	}
	return dnsCache(config.Data["Corefile"]), nil
}

func dnsCache(corefile string) *cell.Duration {
	words := strings.Fields(strings.NewReplacer("{", " { ", "}", " } ", "\n", " ; ").Replace(withoutComments(corefile)))
	for _, server := range parseBlock(&words) {
		plugin := server.find("kubernetes")
		if plugin == nil {
			continue
		}
		domain := "cluster.local"
		if len(plugin.args) > 0 {
			domain = plugin.args[0]
		}
		cache := server.find("cache")
		if cache == nil && server.find("import") != nil {
			return nil
		}
		seconds := 0
		if cache != nil && cache.keeps(domain) {
			success := cache.find("success")
			least, most := success.number(2, cacheLeast), success.number(1, cache.number(0, cacheAtMost))
			seconds = min(max(plugin.find("ttl").number(0, recordTTL), least), most)
		}
		return new(cell.Duration(seconds) * cell.Second)
	}
	return nil
}

func withoutComments(corefile string) string {
	var kept strings.Builder
	for line := range strings.Lines(corefile) {
		line, _, _ = strings.Cut(line, "#")
		kept.WriteString(line + "\n")
	}
	return kept.String()
}

// directive is a line of a Corefile, with the block that it opens.
type directive struct {
	name  string
	args  []string
	block []directive
}

// parseBlock takes words up to the brace that closes the block. A semicolon ends a line.
func parseBlock(words *[]string) (block []directive) {
	for inLine := false; len(*words) > 0; {
		word := (*words)[0]
		*words = (*words)[1:]
		switch {
		case word == "}":
			return block
		case word == ";":
			inLine = false
		case !inLine:
			block, inLine = append(block, directive{name: word}), true
		case word == "{":
			block[len(block)-1].block, inLine = parseBlock(words), false
		default:
			block[len(block)-1].args = append(block[len(block)-1].args, word)
		}
	}
	return block
}

func (d *directive) find(name string) *directive {
	if i := slices.IndexFunc(d.block, func(inner directive) bool { return inner.name == name }); i >= 0 {
		return &d.block[i]
	}
	return nil
}

// number returns the argument at i, or otherwise if there is no number or no directive.
func (d *directive) number(i, otherwise int) int {
	if d != nil && i < len(d.args) {
		if n, err := strconv.Atoi(d.args[i]); err == nil {
			return n
		}
	}
	return otherwise
}

// keeps tells whether a cache directive keeps the answers of a domain.
func (d *directive) keeps(domain string) bool {
	covers := func(zones []string) bool {
		return len(zones) == 0 || slices.ContainsFunc(zones, func(zone string) bool {
			zone = strings.Trim(zone, ".")
			return zone == "" || strings.HasSuffix(".svc."+strings.Trim(domain, "."), "."+zone)
		})
	}
	zones := d.args
	if d.number(0, -1) >= 0 {
		zones = zones[1:]
	}
	return covers(zones) && !slices.ContainsFunc(d.block, func(option directive) bool {
		return option.name == "disable" && len(option.args) > 0 && option.args[0] == "success" && covers(option.args[1:])
	})
}
