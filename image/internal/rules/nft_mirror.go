package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Linux 6.3 added "nft destroy", and notifies it under these types.
const (
	msgDestroyTable = 26 + iota
	msgDestroyChain
	msgDestroyRule
	msgDestroySet
	msgDestroySetElem
)

// attrTable is the table's name in every kind of message.
const attrTable = 1

// dumpAttempts bounds how often a dump starts again because a commit came in between.
const dumpAttempts = 50

// mirror is a copy of one nf_tables table, as of a generation of the rule set.
//
// It decodes the messages itself, since google/nftables drops the set's name
// from an element's notification.
type mirror struct {
	*table
	family     uint8
	name       string
	generation uint32
}

func nftType(message int) netlink.HeaderType {
	return netlink.HeaderType(unix.NFNL_SUBSYS_NFTABLES<<8 | message)
}

// dumpTable reads a table. One that does not exist is empty.
func dumpTable(family uint8, name string) (*mirror, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for range dumpAttempts {
		m := &mirror{table: newTable(), family: family, name: name}
		if m.generation, err = currentGeneration(conn); err != nil {
			return nil, err
		}
		problem := m.fill(conn)
		after, err := currentGeneration(conn)
		if err != nil || after == m.generation {
			return m, errors.Join(problem, err)
		}
	}
	return nil, fmt.Errorf("the rules changed during each of %d readings", dumpAttempts)
}

func (m *mirror) fill(conn *netlink.Conn) error {
	dump := func(message int, more ...netlink.Attribute) error {
		attributes := append(more, netlink.Attribute{Type: attrTable, Data: []byte(m.name + "\x00")})
		replies, err := ask(conn, message, netlink.Dump, m.family, attributes)
		if errors.Is(err, unix.ENOENT) {
			return nil
		}
		return errors.Join(err, m.apply(replies))
	}
	err := errors.Join(dump(unix.NFT_MSG_GETCHAIN), dump(unix.NFT_MSG_GETRULE), dump(unix.NFT_MSG_GETSET))
	for _, name := range slices.Collect(maps.Keys(m.maps)) {
		set := netlink.Attribute{Type: unix.NFTA_SET_ELEM_LIST_SET, Data: []byte(name + "\x00")}
		err = errors.Join(err, dump(unix.NFT_MSG_GETSETELEM, set))
	}
	return err
}

func ask(conn *netlink.Conn, message int, flags netlink.HeaderFlags, family uint8, attributes []netlink.Attribute) ([]netlink.Message, error) {
	body, err := netlink.MarshalAttributes(attributes)
	if err != nil {
		return nil, err
	}
	return conn.Execute(netlink.Message{
		Header: netlink.Header{Type: nftType(message), Flags: netlink.Request | flags},
		Data:   append([]byte{family, unix.NFNETLINK_V0, 0, 0}, body...),
	})
}

func currentGeneration(conn *netlink.Conn) (uint32, error) {
	replies, err := ask(conn, unix.NFT_MSG_GETGEN, 0, unix.NFPROTO_UNSPEC, nil)
	if err != nil {
		return 0, fmt.Errorf("ask nf_tables for its generation: %w", err)
	}
	return generationOf(replies[0])
}

func generationOf(message netlink.Message) (uint32, error) {
	_, fields, err := decodeMessage(message)
	return uint32(fields.number(unix.NFTA_GEN_ID)), err
}

// apply takes in notifications or a dump's replies, which have one form.
func (m *mirror) apply(messages []netlink.Message) error {
	for _, message := range messages {
		family, fields, err := decodeMessage(message)
		if err == nil && family == m.family && fields.text(attrTable) == m.name {
			err = m.change(int(message.Header.Type&0xff), fields)
		}
		if err != nil {
			return fmt.Errorf("decode an nf_tables message of type %d: %w", message.Header.Type&0xff, err)
		}
	}
	return nil
}

func (m *mirror) change(message int, fields attributes) error {
	switch message {
	case unix.NFT_MSG_DELTABLE, msgDestroyTable:
		m.table = newTable()
	case unix.NFT_MSG_NEWCHAIN:
		ensure(m.chains, fields.text(unix.NFTA_CHAIN_NAME))
	case unix.NFT_MSG_DELCHAIN, msgDestroyChain:
		delete(m.chains, fields.text(unix.NFTA_CHAIN_NAME))
	case unix.NFT_MSG_NEWRULE:
		chain := ensure(m.chains, fields.text(unix.NFTA_RULE_CHAIN))
		chain[fields.number(unix.NFTA_RULE_HANDLE)] = decodeRule(m.family, fields[unix.NFTA_RULE_EXPRESSIONS])
	case unix.NFT_MSG_DELRULE, msgDestroyRule:
		delete(m.chains[fields.text(unix.NFTA_RULE_CHAIN)], fields.number(unix.NFTA_RULE_HANDLE))
	case unix.NFT_MSG_NEWSET:
		name, flags := fields.text(unix.NFTA_SET_NAME), fields.number(unix.NFTA_SET_FLAGS)
		if flags&unix.NFT_SET_ANONYMOUS != 0 {
			delete(m.maps, name) // the kernel hands these names out again
		}
		if flags&unix.NFT_SET_MAP != 0 {
			ensure(m.maps, name)
		}
	case unix.NFT_MSG_DELSET, msgDestroySet:
		delete(m.maps, fields.text(unix.NFTA_SET_NAME))
	case unix.NFT_MSG_NEWSETELEM, unix.NFT_MSG_DELSETELEM, msgDestroySetElem:
		entries := m.maps[fields.text(unix.NFTA_SET_ELEM_LIST_SET)]
		if entries == nil { // a plain set, which sends no packet anywhere
			return nil
		}
		elements, err := decodeElements(fields[unix.NFTA_SET_ELEM_LIST_ELEMENTS])
		for key, element := range elements {
			if message == unix.NFT_MSG_NEWSETELEM {
				entries[key] = element
			} else {
				delete(entries, key)
			}
		}
		return err
	}
	return nil
}

func ensure[K comparable, V any](byName map[string]map[K]V, name string) map[K]V {
	if byName[name] == nil {
		byName[name] = map[K]V{}
	}
	return byName[name]
}
