package arrivals

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/mdlayher/socket"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

const (
	// headers is room for those of IP and TCP.
	headers = 80
	// bufferSize holds some seconds of packets, for an agent that waits for a CPU.
	bufferSize = 8 << 20
)

// capture passes on the packets of every interface that admit lets in, until ctx ends or the socket is closed.
func capture(ctx context.Context, take func(stamp float64, packet []byte)) (*socket.Conn, error) {
	// With no protocol it receives nothing until the bind, which comes after the filter.
	conn, err := socket.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0, "tap", nil)
	if err != nil {
		return nil, fmt.Errorf("open a packet socket: %w", err)
	}
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	if err := errors.Join(admit(conn, slices.Values([]netip.AddrPort{})), conn.SetReadBuffer(bufferSize),
		conn.SetsockoptInt(unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1), conn.Bind(&unix.SockaddrLinklayer{Protocol: all})); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("set up a packet socket: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		defer stop()
		packet, control := make([]byte, headers), make([]byte, unix.CmsgSpace(binary.Size(unix.Timespec{})))
		for {
			n, controlLength, _, _, err := conn.Recvmsg(context.Background(), packet, control, 0)
			if err != nil {
				return
			}
			take(stampOf(control[:controlLength]), packet[:n])
		}
	}()
	return conn, nil
}

// stampOf moves the kernel's stamp of a packet from the wall clock to the shared one.
func stampOf(control []byte) float64 {
	var at unix.Timespec
	if _, err := binary.Decode(control[min(len(control), unix.CmsgLen(0)):], binary.NativeEndian, &at); err != nil {
		return clock.Now()
	}
	age := max(0, time.Since(time.Unix(at.Unix())))
	return math.Round((clock.Now()-clock.Millis(age))*1000) / 1000
}

// admit lets in the TCP packets for the IPs of some addresses, and no others.
func admit(conn *socket.Conn, to iter.Seq[netip.AddrPort]) error {
	const protocolAt, destinationAt = 9, 16
	drop := bpf.RetConstant{}
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtProto}, bpf.JumpIf{Val: unix.ETH_P_IP, SkipTrue: 1}, drop,
		bpf.LoadAbsolute{Off: protocolAt, Size: 1}, bpf.JumpIf{Val: unix.IPPROTO_TCP, SkipTrue: 1}, drop,
		bpf.LoadAbsolute{Off: destinationAt, Size: 4},
	}
	for address := range to {
		program = append(program, bpf.JumpIf{Val: binary.BigEndian.Uint32(address.Addr().AsSlice()), SkipFalse: 1}, bpf.RetConstant{Val: headers})
	}
	filter, err := bpf.Assemble(append(program, drop))
	if err != nil {
		return err
	}
	return conn.SetBPF(filter)
}
