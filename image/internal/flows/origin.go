package flows

import (
	"net/netip"

	"github.com/ti-mo/conntrack"
	"golang.org/x/sys/unix"
)

// Origin tells who opened the TCP connection between two ends, and whom the node led it to.
func Origin(local, remote netip.AddrPort) (opener, reached netip.AddrPort, err error) {
	table, err := conntrack.Dial(nil)
	if err != nil {
		return opener, reached, err
	}
	defer table.Close()
	// The kernel finds an entry by the tuple of either direction.
	entry, err := table.Get(conntrack.Flow{TupleOrig: conntrack.Tuple{
		IP:    conntrack.IPTuple{SourceAddress: local.Addr(), DestinationAddress: remote.Addr()},
		Proto: conntrack.ProtoTuple{Protocol: unix.IPPROTO_TCP, SourcePort: local.Port(), DestinationPort: remote.Port()},
	}})
	return source(entry.TupleOrig), source(entry.TupleReply), err
}
