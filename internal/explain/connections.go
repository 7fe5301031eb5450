package explain

import (
	"sort"

	"github.com/kubectl-lab/kubectl-lab/internal/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// socket is the client's end of a connection. Each node has one client.
type socket struct {
	node string
	port int
}

// sighting is a line that shows which pod a socket led to.
type sighting struct {
	t   float64
	pod *pod
	// chosen says that the node picked the pod just then, for a new connection.
	chosen bool
}

// connections holds each socket's sightings, by time.
type connections map[socket][]sighting

// portSet lets most lines be passed over without a look-up in a map.
type portSet [1 << 16 / 64]uint64

func (s *portSet) add(port int)      { s[uint16(port)/64] |= 1 << (uint16(port) % 64) }
func (s *portSet) has(port int) bool { return s[uint16(port)/64]&(1<<(uint16(port)%64)) != 0 }

// connectionsOf gathers what the run shows about the sockets of some requests.
func (s *scene) connectionsOf(requests []*lines.Request) connections {
	found := connections{}
	if len(requests) == 0 {
		return found
	}
	var wanted portSet
	for _, request := range requests {
		wanted.add(request.LocalPort)
	}
	nodeOf := map[string]string{}
	for _, client := range s.run.Clients {
		if client.IP != "" {
			nodeOf[client.IP] = client.Node
		}
	}
	note := func(t float64, node, client string, chosen bool, find func(string, float64) *pod, backend string) {
		ip, port := splitAddress(client)
		if !wanted.has(port) {
			return
		}
		if len(nodeOf) > 0 { // other pods may call the Service too
			node = nodeOf[ip]
		}
		if node != "" {
			found[socket{node, port}] = append(found[socket{node, port}], sighting{t, find(backend, t), chosen})
		}
	}
	for _, line := range s.run.Lines {
		switch line := line.(type) {
		case *lines.Connection:
			note(line.T, line.Node, line.From, true, s.at, line.Backend)
		case *lines.Stale:
			note(line.T, line.Node, line.Client, false, s.at, line.Backend)
		case *lines.Segment:
			// A held request goes straight to its pod, from a port that no other request has meanwhile.
			note(line.T, "", line.Remote, false, s.named, line.Pod)
		}
	}
	if s.header.Cell.Spec.Clients.Kept() > 0 {
		s.noteAnswers(found, &wanted)
	}
	if s.header.Cell.Spec.Clients.Protocol == cell.GRPC {
		noteDials(found, requests)
	}
	for _, sightings := range found {
		sortBy(sightings, func(s sighting) float64 { return s.t })
	}
	return found
}

// noteAnswers adds the pods that named themselves on a kept connection.
func (s *scene) noteAnswers(found connections, wanted *portSet) {
	for i := range s.run.Requests {
		r := &s.run.Requests[i]
		if r.Backend == "" || r.LocalPort <= 0 || !wanted.has(r.LocalPort) {
			continue
		}
		on, p := socket{r.Node, r.LocalPort}, s.named(r.Backend, r.T)
		if known := found[on]; p != nil && (len(known) == 0 || known[len(known)-1].pod != p) {
			found[on] = append(known, sighting{t: r.T, pod: p})
		}
	}
}

// noteDials stamps each dial that no rule sent to a pod by the first call that failed with it.
func noteDials(found connections, requests []*lines.Request) {
	for _, r := range requests {
		if on := (socket{r.Node, r.LocalPort}); r.Outcome != lines.OK && !r.Reused && found[on] == nil {
			found[on] = []sighting{{t: r.T}}
		}
	}
}

// around returns a request's last sighting before it began, and its first from then until the
// agent must have reported on it. Either may be nil.
func (c connections) around(r *lines.Request) (before, during *sighting) {
	const reportLag = 2000
	if len(c) == 0 || r.LocalPort <= 0 {
		return nil, nil
	}
	all := c[socket{r.Node, r.LocalPort}]
	i := sort.Search(len(all), func(i int) bool { return all[i].t >= r.T })
	if i > 0 {
		before = &all[i-1]
	}
	if i < len(all) && all[i].t <= r.T+r.Duration+reportLag {
		during = &all[i]
	}
	return before, during
}
