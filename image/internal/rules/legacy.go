package rules

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

var iptablesLegacy = dataplane{
	name:   "iptables",
	legacy: true,
	present: func() (bool, error) {
		for _, abi := range legacyABIs {
			nat, err := abi.readNAT()
			if err != nil || hasServicesChain(nat) {
				return err == nil, err
			}
		}
		return false, nil
	},
	follow: polled(func(_ context.Context, family uint8) (reading, error) {
		nat, err := legacyABIs[family].readNAT()
		return func(service netip.AddrPort) ([]netip.AddrPort, error) { return iptablesBackends(nat, service) }, err
	}),
}

// legacyABI is how x_tables gives one family's tables. The offsets are into
// struct ipt_entry and struct ip6t_entry, on 64-bit machines.
type legacyABI struct {
	family               uint8
	domain, level        int
	names                string
	addressSize          int
	protocolAt, targetAt int
	entrySize            int
}

var legacyABIs = map[uint8]legacyABI{
	unix.NFPROTO_IPV4: {unix.NFPROTO_IPV4, unix.AF_INET, unix.SOL_IP, "/proc/net/ip_tables_names", 4, 80, 88, 112},
	unix.NFPROTO_IPV6: {unix.NFPROTO_IPV6, unix.AF_INET6, unix.SOL_IPV6, "/proc/net/ip6_tables_names", 16, 128, 140, 168},
}

// The socket options and their structs ipt_getinfo and ipt_get_entries, which IPv6 shares.
const (
	getInfo, infoSize, infoTableSizeAt          = 64, 84, 80
	getEntries, entriesHead, entriesTableSizeAt = 65, 40, 32
)

// extensionHead is the size of struct xt_entry_match and struct xt_entry_target.
const extensionHead = 32

var errMalformedTable = errors.New("the kernel's nat table is malformed")

func (abi legacyABI) readNAT() (*table, error) {
	// Asking for a table creates it, and tools take that as a sign that the node uses it.
	names, err := os.ReadFile(abi.names)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !slices.Contains(strings.Fields(string(names)), "nat") {
		return newTable(), nil
	}
	// The raw socket sends nothing, and with this protocol it receives nothing either.
	socket, err := unix.Socket(abi.domain, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
	if err != nil {
		return nil, fmt.Errorf("open a socket to x_tables: %w", err)
	}
	defer unix.Close(socket)

	for range dumpAttempts {
		info := make([]byte, infoSize)
		if err := abi.get(socket, getInfo, info); err != nil {
			return nil, err
		}
		entries := make([]byte, entriesHead+binary.NativeEndian.Uint32(info[infoTableSizeAt:]))
		copy(entries[entriesTableSizeAt:], info[infoTableSizeAt:])
		if err = abi.get(socket, getEntries, entries); err == nil {
			return abi.decode(entries[entriesHead:])
		}
		if !errors.Is(err, unix.EAGAIN) { // which says that the table was replaced in between
			return nil, err
		}
	}
	return nil, fmt.Errorf("the rules changed during each of %d readings", dumpAttempts)
}

func (abi legacyABI) get(socket, option int, buffer []byte) error {
	copy(buffer, "nat")
	size := uint32(len(buffer))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), uintptr(abi.level), uintptr(option),
		uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return fmt.Errorf("read the nat table: %w", errno)
	}
	return nil
}

// legacyEntry is a rule, or the head of a chain.
type legacyEntry struct {
	rule
	offset, size int
	heads        string
	jumpsTo      int // the offset of a chain's first rule; negative for other verdicts
}

// decode leaves out the built-in chains, which have no head.
func (abi legacyABI) decode(blob []byte) (*table, error) {
	var entries []legacyEntry
	chainAt := map[int]string{}
	for offset := 0; offset < len(blob); {
		entry, err := abi.decodeEntry(blob[offset:])
		if err != nil {
			return nil, err
		}
		entry.offset = offset
		entries = append(entries, entry)
		offset += entry.size
		chainAt[offset] = entry.heads
	}
	nat := newTable()
	var chain map[uint64]rule
	for _, entry := range entries {
		if entry.heads != "" {
			chain = ensure(nat.chains, entry.heads)
		} else if chain != nil {
			entry.jump = chainAt[entry.jumpsTo]
			chain[uint64(entry.offset)] = entry.rule
		}
	}
	return nat, nil
}

func (abi legacyABI) decodeEntry(blob []byte) (legacyEntry, error) {
	entry := legacyEntry{jumpsTo: -1}
	if len(blob) < abi.entrySize {
		return entry, errMalformedTable
	}
	target := int(binary.NativeEndian.Uint16(blob[abi.targetAt:]))
	entry.size = int(binary.NativeEndian.Uint16(blob[abi.targetAt+2:]))
	if target < abi.entrySize || entry.size <= target || entry.size > len(blob) {
		return entry, errMalformedTable
	}
	entry.destination, _ = netip.AddrFromSlice(blob[abi.addressSize : 2*abi.addressSize])
	entry.protocol = uint8(binary.NativeEndian.Uint16(blob[abi.protocolAt:]))

	for extensions := blob[abi.entrySize:entry.size]; len(extensions) > 0; {
		if len(extensions) < extensionHead {
			return entry, errMalformedTable
		}
		size := int(binary.NativeEndian.Uint16(extensions))
		if size < extensionHead || size > len(extensions) {
			return entry, errMalformedTable
		}
		name, revision := unix.ByteSliceToString(extensions[2:extensionHead-1]), extensions[extensionHead-1]
		switch data := extensions[extensionHead:size]; {
		case name == "ERROR":
			entry.heads = unix.ByteSliceToString(data)
		case name == "" && len(data) >= 4:
			entry.jumpsTo = int(int32(binary.NativeEndian.Uint32(data)))
		default:
			entry.err = errors.Join(entry.err, entry.extend(abi.family, name, uint64(revision), data))
		}
		extensions = extensions[size:]
	}
	return entry, nil
}
