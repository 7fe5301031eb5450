package calls

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/mdlayher/socket"
	"golang.org/x/sys/unix"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
)

const (
	// blockSize holds the headers of about a hundred packets.
	blockSize = 16 << 10
	// retireAfter, in milliseconds, is when the kernel hands over a block that is not full.
	// It may take twice that, so lag is how old a packet must be to be surely there.
	retireAfter = 20
	lag         = 3 * retireAfter
)

// ring is the memory in which the kernel leaves packets' headers. Reading it takes no system call.
type ring struct {
	conn   *socket.Conn
	memory []byte
	next   int // the offset of the block to read
}

// openRing captures on one link of the calling thread's namespace, or on all if link is 0.
func openRing(link, blocks int) (*ring, error) {
	filter, err := headersOnly()
	if err != nil {
		return nil, err
	}
	// With no protocol it receives nothing until the bind, which comes after the filter.
	conn, err := socket.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, 0, "calls", nil)
	if err != nil {
		return nil, fmt.Errorf("open a packet socket (needs CONFIG_PACKET): %w", err)
	}
	r := &ring{conn: conn}
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	err = errors.Join(conn.SetBPF(filter), conn.SetsockoptInt(unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3), r.control(func(fd int) (err error) {
		request := unix.TpacketReq3{Block_size: blockSize, Block_nr: uint32(blocks), Frame_size: blockSize, Frame_nr: uint32(blocks), Retire_blk_tov: retireAfter}
		// A block must be whole pages, which on some machines are larger.
		if page := uint32(unix.Getpagesize()); page > blockSize {
			request.Block_size, request.Frame_size = page, page
		}
		if err = unix.SetsockoptTpacketReq3(fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &request); err == nil {
			r.memory, err = unix.Mmap(fd, 0, int(request.Block_size)*blocks, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		}
		return err
	}))
	if err == nil {
		err = conn.Bind(&unix.SockaddrLinklayer{Protocol: all, Ifindex: link})
	}
	if err != nil {
		r.close()
		return nil, fmt.Errorf("set up a packet socket: %w", err)
	}
	return r, nil
}

func (r *ring) control(f func(fd int) error) (err error) {
	raw, rawErr := r.conn.SyscallConn()
	if rawErr != nil {
		return rawErr
	}
	return errors.Join(raw.Control(func(fd uintptr) { err = f(int(fd)) }), err)
}

func (r *ring) close() {
	_ = unix.Munmap(r.memory)
	_ = r.conn.Close()
}

// sighting is a packet passing one link. Its headers are valid only during the call that gets it.
type sighting struct {
	at       float64
	link     int
	outgoing bool
	headers  []byte
	length   int
}

// drain passes on the packets that the kernel has handed over, in order, and counts those that it had no room for.
func (r *ring) drain(take func(sighting)) (lost uint64) {
	const blockHeaderAt = 8 // within struct tpacket_block_desc
	size, ahead := max(blockSize, unix.Getpagesize()), wallClockAhead()
	for range len(r.memory) / size {
		block := r.memory[r.next:][:size]
		head := (*unix.TpacketHdrV1)(unsafe.Pointer(&block[blockHeaderAt]))
		if atomic.LoadUint32(&head.Block_status)&unix.TP_STATUS_USER == 0 {
			break
		}
		frame := block[head.Offset_to_first_pkt:]
		for range head.Num_pkts {
			h := (*unix.Tpacket3Hdr)(unsafe.Pointer(&frame[0]))
			link := (*unix.RawSockaddrLinklayer)(unsafe.Pointer(&frame[unix.SizeofTpacket3Hdr]))
			take(sighting{
				at:   clock.Millis(time.Duration(h.Sec)*time.Second + time.Duration(h.Nsec) - ahead),
				link: int(link.Ifindex), outgoing: link.Pkttype == unix.PACKET_OUTGOING,
				headers: frame[h.Net:][:h.Snaplen], length: int(h.Len),
			})
			frame = frame[h.Next_offset:]
		}
		atomic.StoreUint32(&head.Block_status, unix.TP_STATUS_KERNEL)
		r.next = (r.next + size) % len(r.memory)
	}
	_ = r.control(func(fd int) error {
		stats, err := unix.GetsockoptTpacketStatsV3(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
		lost = uint64(stats.Drops)
		return err
	})
	return lost
}

// wallClockAhead is how far the clock of the kernel's packet stamps is ahead of the shared one.
// Losing the CPU between two readings only makes it smaller, so the largest of a few is right.
func wallClockAhead() time.Duration {
	read := func() time.Duration {
		return time.Duration(time.Now().UnixNano()) - time.Duration(clock.Now()*float64(time.Millisecond))
	}
	return max(read(), read(), read())
}
