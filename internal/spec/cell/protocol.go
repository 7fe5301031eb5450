package cell

import "strings"

// Protocol is what the clients speak. The built-in server follows it.
type Protocol string

// The clients' protocols. Each has a row in the table below, and a lane in image/internal/client.
const (
	HTTP1     Protocol = "http1"
	H2C       Protocol = "h2c"
	GRPC      Protocol = "grpc"
	TCP       Protocol = "tcp"
	WebSocket Protocol = "websocket"
	SSE       Protocol = "sse"
	Memcached Protocol = "memcached" // its text protocol
)

// ProtocolTraits is what the rest of the lab needs to know of a protocol.
type ProtocolTraits struct {
	name Protocol
	// ALPN is its name in a TLS handshake, if it has one.
	ALPN string
	// AppProtocol is its name in a Service's port. Only those that the built-in server speaks have one.
	AppProtocol string
	// PlainHTTP says that each request is one of HTTP's, and its status tells how it went.
	PlainHTTP bool
	// Multiplexed says that requests share a connection without waiting for each other.
	Multiplexed bool
	// Kept says that a client always keeps its connection.
	Kept bool
	// Stream says that a client opens streams and sends no requests. A gRPC method may be a stream too.
	Stream bool
	// Cache says that requests read and write keys, which a pod can lose.
	Cache bool
}

var protocols = []ProtocolTraits{
	{name: HTTP1, ALPN: "http/1.1", AppProtocol: "http", PlainHTTP: true},
	{name: H2C, ALPN: "h2", AppProtocol: "http2", PlainHTTP: true, Multiplexed: true, Kept: true},
	{name: GRPC, ALPN: "h2", AppProtocol: "grpc", Multiplexed: true, Kept: true},
	{name: TCP, AppProtocol: "tcp"},
	{name: WebSocket, ALPN: "http/1.1", Kept: true, Stream: true},
	{name: SSE, ALPN: "http/1.1", Kept: true, Stream: true},
	{name: Memcached, Kept: true, Cache: true},
}

// Traits returns the protocol's row. One that is unknown has no trait.
func (p Protocol) Traits() ProtocolTraits {
	for _, row := range protocols {
		if row.name == p {
			return row
		}
	}
	return ProtocolTraits{}
}

// IsStream is short for Traits().Stream.
func (p Protocol) IsStream() bool { return p.Traits().Stream }

// Protocols lists them all.
var Protocols = func() (all []Protocol) {
	for _, row := range protocols {
		all = append(all, row.name)
	}
	return all
}()

// ProtocolNames lists them all as text.
func ProtocolNames() (names []string) {
	for _, row := range protocols {
		names = append(names, string(row.name))
	}
	return names
}

// ProtocolChoices lists them all in words.
func ProtocolChoices() string {
	names := ProtocolNames()
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}
