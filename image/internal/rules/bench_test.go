package rules

import (
	"encoding/binary"
	"slices"
	"testing"

	nft "github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// BenchmarkRuleStamp commits changes of a backend, and reads the clock before and
// after each. The commit lies between the two readings, so the stamp's distance
// to the further one bounds its error. The goal is 2 ms at the 99th percentile.
//
// The baseline is a stamp taken when the agent has heard of the commit.
func BenchmarkRuleStamp(b *testing.B) {
	now := func() float64 {
		var reading unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &reading)
		return float64(reading.Nano()) / 1e6
	}
	proxies[3].start(b, shop, pods(shop, 1)...)
	type change struct{ stamped, heard float64 }
	changes := make(chan change, 1)
	if err := Follow(b.Context(), "worker", shop, func(line lines.Line) { changes <- change{line.Header().T, now()} }); err != nil {
		b.Fatal(err)
	}
	<-changes
	conn, err := nft.New(nft.AsLasting())
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = conn.CloseLasting() }()
	table := &nft.Table{Family: nft.TableFamilyIPv4, Name: "kube-proxy"}
	chain := &nft.Chain{Table: table, Name: "service-3-default/shop/tcp/http"}

	var stampErrors, heardErrors []float64
	for b.Loop() {
		backend := pods(shop, 2+len(stampErrors)%2)[0]
		conn.FlushChain(chain)
		conn.AddRule(&nft.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Immediate{Register: 1, Data: backend.Addr().AsSlice()},
			&expr.Immediate{Register: 2, Data: binary.BigEndian.AppendUint16(nil, backend.Port())},
			&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1, RegProtoMin: 2},
		}})
		before := now()
		err := conn.Flush()
		after := now()
		if err != nil {
			b.Fatal(err)
		}
		c := <-changes
		stampErrors = append(stampErrors, max(c.stamped-before, after-c.stamped))
		heardErrors = append(heardErrors, max(c.heard-before, after-c.heard))
	}
	quantile := func(errors []float64, q float64) float64 {
		return slices.Sorted(slices.Values(errors))[int(q*float64(len(errors)-1))]
	}
	b.ReportMetric(quantile(stampErrors, 0.5), "p50-ms")
	b.ReportMetric(quantile(stampErrors, 0.99), "p99-ms")
	b.ReportMetric(quantile(heardErrors, 0.99), "heard-p99-ms")
	b.ReportMetric(0, "ns/op")
}
