package flows

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/ti-mo/conntrack"
	"golang.org/x/sys/unix"
)

// FlushHandshakes deletes the Service's SYN_SENT entries and counts them. Each
// pins its backend for two minutes, for any later connection from the same port.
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
	deleted := 0
	for _, entry := range entries {
		if !isFor(service, entry) || state(entry) != "SYN_SENT" {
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
