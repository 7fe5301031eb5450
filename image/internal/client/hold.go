package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/internal/wait"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

const (
	// holdLength is how long each request is kept unfinished. One long request
	// would run into the server's own timeouts, which would pass for a cut.
	holdLength = 2 * time.Second
	// holdPause is the least time between two starts.
	holdPause = 50 * time.Millisecond
	// witnessDelay keeps a witness from overtaking the held request on its way to a worker.
	witnessDelay = 20 * time.Millisecond
	// witnessSlack is what a witness may take beyond three times the server's usual time.
	witnessSlack = 500 * time.Millisecond
	// blockedLimit is how many witnesses may go unanswered before the hold stops getting in the traffic's way.
	blockedLimit = 3
)

var (
	errNotSlow    = errors.New("the slow request ended at once")
	errBlocked    = errors.New("a held request keeps the server from answering others, so holding one would fail the traffic")
	errNotHeld    = errors.New("the server does not wait for a request that is kept unfinished: give a slow path")
	errAllSlow    = errors.New("the ordinary request is as slow as the held one, so nothing shows that the server has that: give the traffic a quick path")
	errNoRequests = errors.New("a tcp client sends no request to hold")
)

// hold keeps slow requests in flight on one pod. Two overlap, so whenever the
// stop signal comes, one has about half of its length still to run.
type hold struct {
	to *target // aimed at the pod
	// service is the address of the pod's Service. Behind one entry point there may be several, with different servers.
	service netip.AddrPort
	// slow and quick give the request to hold and its witness, anew for each attempt.
	slow, quick func() *request
	// allSlow says that they are one request, which is slow by itself.
	allSlow bool
	how     manner
	length  time.Duration // zero for a slow path
	// usual is how long the server takes over an ordinary request.
	usual time.Duration
	// download says that a witness would be as slow as the held request, so the head of its own answer confirms that.
	download bool
	// workload is that of the pod, unless it is the one under test.
	workload string
	// relays says that an answer with an error, or a late one, may be due to a workload behind the pod.
	relays bool
	// intercepted says that a sidecar takes each request before the server does.
	intercepted bool
	// control is the same request, finished with no signal. A slow path has none.
	control *attempt

	stopStarting, abort context.CancelFunc
	stopped             chan struct{}
	// The rest is for reading once stopped is closed.
	attempts []*attempt
	obstacle error // why no more were started
}

// chooseRequests reports whether there is one that is slow by itself.
func (h *hold) chooseRequests() (slow bool) {
	if m := h.to.menu; m != nil {
		held, slow := m.slowest()
		h.slow = func() *request { return m.request(held) }
		h.quick = func() *request {
			witness := *m.request(m.quick())
			witness.contains = nil // any answer will do, and the request may be meant for another tier
			return &witness
		}
		return slow
	}
	held := *h.to.request
	held.path, h.allSlow = cmp.Or(h.to.slowPath, held.path), h.to.slowPath == held.path
	h.slow, h.quick = func() *request { return &held }, func() *request { return h.to.request }
	return h.to.slowPath != ""
}

// witness sends an ordinary request and waits for its end.
func (h *hold) witness(ctx context.Context, timeout time.Duration) *attempt {
	w := h.to.attempt(ctx, *h.quick(), asIs, 0, timeout)
	<-w.done
	return w
}

func (h *hold) measureUsual(ctx context.Context) error {
	w := h.witness(ctx, h.to.patience())
	if w.Error != "" && h.intercepted {
		return fmt.Errorf("the pod's sidecar does not take a plain request (%s): if mutual TLS is STRICT, set it to PERMISSIVE in this cluster", w.ending())
	} else if w.Error != "" {
		return fmt.Errorf("the pod does not answer the client directly (%s)", w.ending())
	}
	h.usual = time.Duration(w.Duration * float64(time.Millisecond))
	return nil
}

// launch starts a slow request and confirms it with a witness. A server that
// answers a later connection has accepted this one, which the kernel's handshake
// does not show, and has room for the traffic beside it.
func (h *hold) launch(ctx context.Context) (*attempt, error) {
	var timeout time.Duration
	if h.length > 0 {
		timeout = h.length + h.to.patience()
	}
	a := h.to.attempt(ctx, *h.slow(), h.how, h.length, timeout)
	if h.download {
		select {
		case <-a.headed:
			a.confirmed = clock.Now()
		case <-a.done:
		}
		return a, nil
	}
	time.Sleep(witnessDelay)
	w := h.witness(ctx, 3*h.usual+witnessSlack)
	switch {
	case w.Outcome == lines.Timeout:
		a.cancel()
		return a, errBlocked
	case w.Error != "":
		return a, fmt.Errorf("the pod stopped answering (%s)", w.ending())
	case !a.over():
		a.confirmed = clock.Now()
	}
	return a, nil
}

// findManner tries each manner until the server waits for one and then answers it.
func (h *hold) findManner(ctx context.Context) error {
	for _, h.how = range manners[h.to.clients.Protocol] {
		if h.intercepted && h.how != withoutBody {
			continue // the sidecar would hold it in the server's place
		}
		a, err := h.launch(ctx)
		if err != nil {
			a.cancel()
			return err
		}
		if <-a.done; a.confirmed > 0 && a.waited() {
			h.control = a
			return nil
		}
	}
	return errNotHeld
}

// begin returns once a request is in flight, and keeps it so until stopStarting.
func (h *hold) begin() error {
	var life, starting context.Context
	life, h.abort = context.WithCancel(context.Background())
	starting, h.stopStarting = context.WithCancel(life)
	first, err := h.launch(life)
	if err == nil && (first.confirmed == 0 || h.allSlow) {
		first, err = h.relaunch(life, first)
	}
	if err != nil {
		h.abort()
		return err
	}
	h.attempts, h.stopped = []*attempt{first}, make(chan struct{})
	go func() {
		defer close(h.stopped)
		h.obstacle = h.renew(life, starting)
	}()
	return nil
}

// relaunch follows a request that did not outlast its witness. If it was slow all the
// same, the witness has shown that the server takes two at once, and need not be sent again.
func (h *hold) relaunch(ctx context.Context, over *attempt) (*attempt, error) {
	if <-over.done; over.Outcome != lines.OK || over.Duration < 2*reactionTime {
		return nil, fmt.Errorf("%w (%s)", errNotSlow, over.ending())
	}
	h.download = true
	a, err := h.launch(ctx)
	if a.confirmed == 0 || a.confirmed-a.T > over.Duration-reactionTime {
		return nil, errAllSlow
	}
	return a, err
}

func (h *hold) renew(life, starting context.Context) error {
	length := holdLength // of a slow path, until one has been timed
	if h.length > 0 {
		length = h.length
	}
	for blocked := 0; wait.For(starting, holdPause) == nil; {
		newest := h.attempts[len(h.attempts)-1]
		if len(h.attempts) > 1 {
			older := h.attempts[len(h.attempts)-2]
			select {
			case <-starting.Done():
				return nil
			case <-older.done:
			}
			if h.length == 0 {
				length = time.Duration(older.Duration * float64(time.Millisecond))
			}
		}
		select {
		case <-starting.Done():
			return nil
		case <-newest.done:
		case <-time.After(clock.Until(newest.T) + length/2):
		}
		next, err := h.launch(life)
		h.attempts = append(h.attempts, next)
		if errors.Is(err, errBlocked) {
			blocked++
		}
		if err != nil && (!errors.Is(err, errBlocked) || blocked == blockedLimit) {
			return err
		}
	}
	return nil
}
