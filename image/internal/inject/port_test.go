package inject

import (
	"net"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

func TestAFaultOnOnePortSparesThePeersOtherFlows(t *testing.T) {
	eachFamily(t, func(r *rig, f int) {
		server, client := r.pod("server"), r.pod("client")
		near, far := r.tcp(client, server, server.ips[f])
		port := far.LocalAddr().(*net.TCPAddr).AddrPort().Port()
		r.inject(wire.NodeFault{Op: wire.OpDrop, Containers: on(server), Peers: client.ips[:], Port: port})
		r.must(r.carry(r.tcp(client, server, server.ips[f])))
		r.wantPasses("a datagram to the peer", server.Netns, client.Netns, client.ips[f])
		for _, end := range []net.Conn{near, far} {
			_, err := end.Write([]byte("x"))
			r.must(err)
		}
		if !silent(near) || !silent(far) {
			r.Error("the port's own connection still carries data")
		}
	})
}
