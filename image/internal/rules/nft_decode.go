package rules

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// attributes holds one level of netlink attributes, by type.
type attributes map[uint16][]byte

func decodeAttributes(data []byte) (attributes, error) {
	list, err := netlink.UnmarshalAttributes(data)
	byType := make(attributes, len(list))
	for _, attribute := range list {
		byType[attribute.Type&^(netlink.Nested|netlink.NetByteOrder)] = attribute.Data
	}
	return byType, err
}

// decodeList decodes each item of a list of nested attributes.
func decodeList(data []byte) ([]attributes, error) {
	list, err := netlink.UnmarshalAttributes(data)
	items := make([]attributes, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		items[i], err = decodeAttributes(list[i].Data)
	}
	return items, err
}

func decodeMessage(message netlink.Message) (family uint8, fields attributes, err error) {
	const header = 4 // struct nfgenmsg
	if len(message.Data) < header {
		return 0, nil, errors.New("it has no header")
	}
	fields, err = decodeAttributes(message.Data[header:])
	return message.Data[0], fields, err
}

func (a attributes) text(kind uint16) string { return unix.ByteSliceToString(a[kind]) }

func (a attributes) number(kind uint16) (n uint64) {
	for _, digit := range a[kind] {
		n = n<<8 | uint64(digit)
	}
	return n
}

// decodeData decodes a value or a verdict.
func decodeData(data []byte) (element, error) {
	fields, err := decodeAttributes(data)
	verdict, verdictErr := decodeAttributes(fields[unix.NFTA_DATA_VERDICT])
	return element{jump: verdict.text(unix.NFTA_VERDICT_CHAIN), data: fields[unix.NFTA_DATA_VALUE]}, errors.Join(err, verdictErr)
}

func decodeElements(data []byte) (map[string]element, error) {
	items, err := decodeList(data)
	elements := make(map[string]element, len(items))
	for _, item := range items {
		key, keyErr := decodeData(item[unix.NFTA_SET_ELEM_KEY])
		value, valueErr := decodeData(item[unix.NFTA_SET_ELEM_DATA])
		elements[string(key.data)] = value
		err = errors.Join(err, keyErr, valueErr)
	}
	return elements, err
}

func decodeRule(family uint8, expressions []byte) rule {
	items, err := decodeList(expressions)
	d := ruleDecoder{family: family, registers: map[uint64][]byte{}}
	for _, item := range items {
		err = errors.Join(err, d.step(item.text(unix.NFTA_EXPR_NAME), item[unix.NFTA_EXPR_DATA]))
	}
	d.err = err
	return d.rule
}

// field is a part of a packet that a rule can test.
type field int

const (
	otherField field = iota
	destinationField
	protocolField
	portField
)

// ruleDecoder steps through a rule's expressions.
type ruleDecoder struct {
	rule
	family    uint8
	loaded    field // what the expression before loaded from the packet
	registers map[uint64][]byte
}

func (d *ruleDecoder) step(name string, data []byte) error {
	fields, err := decodeAttributes(data)
	if err != nil {
		return err
	}
	loaded := d.loaded
	d.loaded = otherField
	switch name {
	case "payload":
		d.loaded = payloadField(d.family, fields.number(unix.NFTA_PAYLOAD_BASE), fields.number(unix.NFTA_PAYLOAD_OFFSET))
	case "meta":
		if fields.number(unix.NFTA_META_KEY) == unix.NFT_META_L4PROTO {
			d.loaded = protocolField
		}
	case "cmp":
		var operand element
		if operand, err = decodeData(fields[unix.NFTA_CMP_DATA]); fields.number(unix.NFTA_CMP_OP) == unix.NFT_CMP_EQ {
			d.require(loaded, operand.data)
		}
	case "immediate":
		var value element
		value, err = decodeData(fields[unix.NFTA_IMMEDIATE_DATA])
		d.jump, d.registers[fields.number(unix.NFTA_IMMEDIATE_DREG)] = value.jump, value.data
	case "lookup":
		if fields[unix.NFTA_LOOKUP_DREG] != nil {
			d.lookup = fields.text(unix.NFTA_LOOKUP_SET)
		}
	case "nat":
		d.dnat = fields.number(unix.NFTA_NAT_TYPE) == unix.NFT_NAT_DNAT
		if port := d.registers[fields.number(unix.NFTA_NAT_REG_PROTO_MIN)]; len(port) >= 2 {
			d.backend = addrPort(d.registers[fields.number(unix.NFTA_NAT_REG_ADDR_MIN)], binary.BigEndian.Uint16(port))
		}
	case "match", "target": // whose attributes have the same numbers
		err = d.extend(d.family, fields.text(unix.NFTA_MATCH_NAME), fields.number(unix.NFTA_MATCH_REV), fields[unix.NFTA_MATCH_INFO])
	}
	return err
}

func payloadField(family uint8, base, offset uint64) field {
	network := base == unix.NFT_PAYLOAD_NETWORK_HEADER
	switch {
	case base == unix.NFT_PAYLOAD_TRANSPORT_HEADER && offset == 2:
		return portField
	case network && family == unix.NFPROTO_IPV4 && offset == 9:
		return protocolField
	case network && family == unix.NFPROTO_IPV4 && offset == 16, network && family == unix.NFPROTO_IPV6 && offset == 24:
		return destinationField
	}
	return otherField
}

// require notes that the rule wants a field to equal a value.
func (r *rule) require(tested field, value []byte) {
	switch {
	case tested == destinationField:
		r.destination, _ = netip.AddrFromSlice(value) // a prefix is shorter, and so no address
	case tested == protocolField && len(value) == 1:
		r.protocol = value[0]
	case tested == portField && len(value) == 2:
		r.port = binary.BigEndian.Uint16(value)
	}
}
