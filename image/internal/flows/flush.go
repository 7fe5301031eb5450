package flows

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/ti-mo/conntrack"
	"golang.org/x/sys/unix"
)

// answeredWithin is far above a handshake between nodes. Deleting one that is merely under way would cost it a second.
const answeredWithin = 100 * time.Millisecond

// FlushHandshakes deletes the SYN_SENT entries that go unanswered, and counts them. Each pins its
// backend for two minutes, for any later connection from the same port. It takes those of every
// Service, since an earlier fault may have left them between the workload and its dependency.
func FlushHandshakes(service netip.AddrPort) (int, error) {
	table, err := conntrack.Dial(nil)
	if err != nil {
		return 0, err
	}
	defer table.Close()

	// The filter spares decoding every TIME_WAIT entry. Linux before 5.15 has none.
	unassured := conntrack.NewFilter().Status(0).StatusMask(uint32(conntrack.StatusAssured))
	entries, err := table.DumpFilter(unassured, nil)
	if errors.Is(err, unix.EOPNOTSUPP) {
		entries, err = table.Dump(nil)
	}
	if err != nil {
		return 0, fmt.Errorf("list the conntrack entries: %w", err)
	}
	entries = slices.DeleteFunc(entries, func(entry conntrack.Flow) bool {
		return state(entry) != "SYN_SENT" || !isFor(service, entry) && !entry.Status.DstNAT()
	})
	if len(entries) > 0 {
		time.Sleep(answeredWithin)
	}
	deleted := 0
	for _, entry := range entries {
		if now, err := table.Get(conntrack.Flow{TupleOrig: entry.TupleOrig, Zone: entry.Zone}); err != nil || now.ID != entry.ID || state(now) != "SYN_SENT" {
			continue
		}
		err := table.Delete(conntrack.Flow{TupleOrig: entry.TupleOrig, Zone: entry.Zone})
		if err == nil {
			deleted++
		} else if !errors.Is(err, unix.ENOENT) {
			return deleted, fmt.Errorf("delete the conntrack entry of %s: %w", source(entry.TupleOrig), err)
		}
	}
	return deleted, nil
}
