package inject

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/nftables/expr"
	"github.com/google/nftables/xt"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// queueNumber is the lab's among a pod's queues.
const queueNumber = 0x6c61

// From the kernel's linux/netfilter/nfnetlink_queue.h and xt_NFQUEUE.h.
const (
	queueMsgPacket      = 0
	queueMsgVerdict     = 1
	queueMsgConfig      = 2
	queueMsgVerdictUpTo = 3

	queueAttrPacket  = 1
	queueAttrVerdict = 2

	queueConfigCommand = 1
	queueConfigParams  = 2
	queueConfigLength  = 3
	queueConfigMask    = 4
	queueConfigFlags   = 5

	queueBind     = 1
	queueCopyMeta = 1
	queueFailOpen = 1 << 0
	queueGSO      = 1 << 2
	queueBypass   = 1
	verdictAccept = 1
)

// queue is a delay line for a kernel without netem. Packets wait in an NFQUEUE,
// and the agent, which sees only their numbers, accepts them in order. They pass
// undelayed if the queue is full or has no reader, so a killed agent blocks nothing.
type queue struct {
	conn    *netlink.Conn
	delay   time.Duration
	held    chan heldPacket
	hurried chan struct{}
	// waiting counts the packets that have been read and not yet accepted.
	waiting atomic.Int64
	// delayed and lastID belong to release until it returns.
	delayed uint64
	lastID  uint32
	serving sync.WaitGroup
}

type heldPacket struct {
	id  uint32
	due time.Time
}

func openQueue(s *site) (delayLine, error) {
	q := &queue{delay: s.fault.Delay.Std(), held: make(chan heldPacket, mostDelayed), hurried: make(chan struct{})}
	err := s.ns.Do(func() (err error) {
		q.conn, err = netlink.Dial(unix.NETLINK_NETFILTER, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	_ = q.conn.SetReadBuffer(4 << 20) // a smaller one only lets more of a burst pass undelayed
	flags := bigEndian(queueFailOpen | queueGSO)
	bind := queueMessage(queueMsgConfig,
		netlink.Attribute{Type: queueConfigCommand, Data: []byte{queueBind, 0, 0, 0}},
		netlink.Attribute{Type: queueConfigParams, Data: append(bigEndian(0), queueCopyMeta)},
		netlink.Attribute{Type: queueConfigLength, Data: bigEndian(mostDelayed)},
		netlink.Attribute{Type: queueConfigMask, Data: flags},
		netlink.Attribute{Type: queueConfigFlags, Data: flags},
	)
	bind.Header.Flags |= netlink.Acknowledge
	if _, err := q.conn.Execute(bind); err != nil {
		return nil, errors.Join(err, q.conn.Close())
	}
	q.serving.Go(q.receive)
	q.serving.Go(q.release)
	return q, nil
}

func (*queue) String() string { return "NFQUEUE" }

// divert uses iptables' target, which more kernels have than nftables' own queue expression.
func (*queue) divert() steps {
	var info xt.Unknown
	for _, field := range []uint16{queueNumber, 1, queueBypass, 0} { // first queue, queues, flags, padding
		info = binary.NativeEndian.AppendUint16(info, field)
	}
	return steps{&expr.Target{Name: "NFQUEUE", Rev: 3, Info: &info}}
}

func (q *queue) receive() {
	defer close(q.held)
	for {
		messages, err := q.conn.Receive()
		// The first is an overrun, and the second a verdict for a packet that the kernel has flushed.
		if err != nil && !errors.Is(err, syscall.ENOBUFS) && !errors.Is(err, syscall.ENOENT) {
			return
		}
		due := time.Now().Add(q.delay)
		for _, message := range messages {
			if id, ok := packetID(message); ok {
				q.waiting.Add(1)
				q.held <- heldPacket{id, due}
			}
		}
	}
}

func (q *queue) release() {
	for packet := range q.held {
		select {
		case <-q.hurried:
		case <-time.After(time.Until(packet.due)):
			q.delayed++
		}
		q.accept(queueMsgVerdict, packet.id)
		q.lastID = packet.id
		q.waiting.Add(-1)
	}
}

func (q *queue) hurry() {
	close(q.hurried)
	await(drainLimit, func() bool { return q.waiting.Load() == 0 })
}

// drain accepts whatever is left in one verdict, since closing the socket would drop it.
func (q *queue) drain() uint64 {
	_ = q.conn.SetReadDeadline(time.Now())
	q.serving.Wait()
	// Numbers wrap, so "all" is all up to half their range ahead.
	q.accept(queueMsgVerdictUpTo, q.lastID+math.MaxInt32)
	_ = q.conn.Close()
	return q.delayed
}

func (q *queue) accept(kind netlink.HeaderType, id uint32) {
	verdict := netlink.Attribute{Type: queueAttrVerdict, Data: append(bigEndian(verdictAccept), bigEndian(id)...)}
	_, _ = q.conn.Send(queueMessage(kind, verdict)) // the kernel refuses one in a message to receive
}

func queueMessage(kind netlink.HeaderType, attributes ...netlink.Attribute) netlink.Message {
	body, _ := netlink.MarshalAttributes(attributes) // fails only for a wrong length, and none is given
	header := binary.BigEndian.AppendUint16([]byte{unix.AF_UNSPEC, unix.NFNETLINK_V0}, queueNumber)
	return netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_QUEUE<<8 | kind, Flags: netlink.Request},
		Data:   append(header, body...),
	}
}

func packetID(message netlink.Message) (id uint32, ok bool) {
	if message.Header.Type != unix.NFNL_SUBSYS_QUEUE<<8|queueMsgPacket || len(message.Data) < 4 {
		return 0, false
	}
	attributes, _ := netlink.UnmarshalAttributes(message.Data[4:])
	for _, attribute := range attributes {
		if attribute.Type == queueAttrPacket && len(attribute.Data) >= 4 {
			return binary.BigEndian.Uint32(attribute.Data), true
		}
	}
	return 0, false
}

func bigEndian(value uint32) []byte { return binary.BigEndian.AppendUint32(nil, value) }
