package server

import (
	"net"
	"sync/atomic"
)

// gate stalls the server as a blocked event loop would. Everything that the
// server does passes it first, so no byte, accept or close gets out while it is
// shut, and the kernel goes on completing handshakes and acknowledging data.
type gate struct {
	opened atomic.Pointer[chan struct{}] // nil while open
}

func (g *gate) shut() { g.opened.Store(new(make(chan struct{}))) }

func (g *gate) open() { close(*g.opened.Swap(nil)) }

// pass waits until the gate is open.
func (g *gate) pass() {
	if opened := g.opened.Load(); opened != nil {
		<-*opened
	}
}

func (g *gate) guard(listener net.Listener) net.Listener { return gatedListener{listener, g} }

type gatedListener struct {
	net.Listener
	gate *gate
}

func (l gatedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.gate.pass()
	if err != nil {
		return nil, err
	}
	return &gatedConn{conn, l.gate}, nil
}

type gatedConn struct {
	net.Conn
	gate *gate
}

// Read passes the gate afterwards, since a stall finds most reads already waiting.
func (c *gatedConn) Read(p []byte) (int, error) {
	defer c.gate.pass()
	return c.Conn.Read(p)
}

func (c *gatedConn) Write(p []byte) (int, error) {
	c.gate.pass()
	return c.Conn.Write(p)
}

func (c *gatedConn) Close() error {
	c.gate.pass()
	return c.Conn.Close()
}
