package explain

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/verdict/history"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// socket is the client's end of a connection: its node's number and its port. Each node has one client.
type socket uint64

func (s *scene) socket(node string, port int) socket {
	number, known := s.nodes[node]
	if !known {
		number = socket(len(s.nodes))
		s.nodes[node] = number
	}
	return number<<32 | socket(uint32(port))
}

// sighting is a line that shows which pod a socket led to.
type sighting struct {
	t   float64
	pod *pod
	// chosen says that the node picked the pod just then, for a new connection.
	chosen bool
}

// connections holds the sightings, by time, of each socket that was asked about.
type connections struct {
	// ports lets most lines be passed over without a look-up in the map.
	ports     portSet
	place     map[socket]int
	sightings [][]sighting
}

type portSet [1 << 16 / 64]uint64

func (s *portSet) add(port int)      { s[uint16(port)/64] |= 1 << (uint16(port) % 64) }
func (s *portSet) has(port int) bool { return s[uint16(port)/64]&(1<<(uint16(port)%64)) != 0 }

// of returns a socket's sightings, or nil if it was not asked about.
func (c *connections) of(on socket) *[]sighting {
	if i, asked := c.place[on]; asked {
		return &c.sightings[i]
	}
	return nil
}

// connectionsOf gathers what the run shows about the sockets of some requests.
func (s *scene) connectionsOf(requests []*lines.Request) *connections {
	c, clients := &connections{}, &s.header.Cell.Spec.Clients
	if len(requests) == 0 || s.header.Policy.BareRequests && clients.Kept() == 0 {
		return c
	}
	c.place, c.sightings = make(map[socket]int, len(requests)), make([][]sighting, len(requests))
	for i, r := range requests {
		if r.LocalPort > 0 {
			c.ports.add(r.LocalPort)
			c.place[s.socket(r.Node, r.LocalPort)] = i
		}
	}
	s.noteFlows(c)
	if clients.Kept() > 0 {
		s.noteAnswers(c)
	}
	if clients.Protocol == cell.GRPC {
		s.noteDials(c, requests)
	}
	for _, sightings := range c.sightings {
		if len(sightings) > 1 {
			slices.SortStableFunc(sightings, func(a, b sighting) int { return cmp.Compare(a.t, b.t) })
		}
	}
	return c
}

// noteFlows adds what the nodes' kernels saw.
func (s *scene) noteFlows(c *connections) {
	nodeOf := map[string]string{}
	for _, client := range s.run.Clients {
		if client.IP != "" {
			nodeOf[client.IP] = client.Node
		}
	}
	listOf := func(client, node string) *[]sighting {
		ip, port := history.SplitAddress(client)
		if !c.ports.has(port) {
			return nil
		}
		from := nodeOf[ip] // other pods may call the Service too
		if len(nodeOf) == 0 {
			from = node
		}
		if from == "" {
			return nil
		}
		return c.of(s.socket(from, port))
	}
	for _, line := range s.run.Lines {
		switch line := line.(type) {
		case *lines.Connection:
			if list := listOf(line.From, line.Node); list != nil {
				*list = append(*list, sighting{line.T, s.at(line.Backend, line.T), true})
			}
		case *lines.Call:
			// The clients' calls are written only if they go through another workload.
			if list := listOf(line.From, ""); list != nil && (!line.Reused || len(*list) == 0) && (line.Backend != "" || s.at(line.To, line.T) != nil) {
				*list = append(*list, sighting{line.T, s.at(history.Reached(&line.Link), line.T), !line.Reused})
			}
		case *lines.Stale:
			if list := listOf(line.Client, line.Node); list != nil {
				*list = append(*list, sighting{line.T, s.at(line.Backend, line.T), false})
			}
		case *lines.Segment:
			if list := listOf(line.Remote, ""); list != nil {
				*list = append(*list, sighting{line.T, s.named(line.Pod, line.T), false})
			}
		}
	}
}

// noteAnswers adds the pods that named themselves on a kept connection.
func (s *scene) noteAnswers(c *connections) {
	for i := range s.run.Requests {
		r := &s.run.Requests[i]
		if r.Backend == "" || !c.ports.has(r.LocalPort) {
			continue
		}
		list, p := c.of(s.socket(r.Node, r.LocalPort)), s.named(r.Backend, r.T)
		if list != nil && p != nil && (len(*list) == 0 || (*list)[len(*list)-1].pod != p) {
			*list = append(*list, sighting{t: r.T, pod: p})
		}
	}
}

// noteDials stamps each dial that no rule sent to a pod by the first call that failed with it.
func (s *scene) noteDials(c *connections, requests []*lines.Request) {
	for _, r := range requests {
		if list := c.of(s.socket(r.Node, r.LocalPort)); r.Outcome != lines.OK && !r.Reused && list != nil && *list == nil {
			*list = []sighting{{t: r.T}}
		}
	}
}

// around returns the last sighting of a failure's socket before it began, and the first
// from then until the agent must have reported on it. Either may be nil.
func (c *connections) around(f *failure) (before, during *sighting) {
	const reportLag = 2000
	list := c.of(f.socket(f.Node, f.LocalPort))
	if list == nil {
		return nil, nil
	}
	all := *list
	i := sort.Search(len(all), func(i int) bool { return all[i].t >= f.T })
	if i > 0 {
		before = &all[i-1]
	}
	if i < len(all) && all[i].t <= f.end+reportLag {
		during = &all[i]
	}
	return before, during
}
