package rules

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
)

// Cilium is the name of the dataplane that chooses backends in BPF, outside conntrack.
const Cilium = "cilium"

// The node's /var/run is an absolute link, which would lead into the agent's own root.
var cilium = ciliumAt(container.NodeRoot+"/run/cilium/cilium.sock", 2*time.Second)

// ciliumReplyLimit holds some ten thousand Services.
const ciliumReplyLimit = 64 << 20

// ciliumService is the part that matters of an item of GET /v1/service.
type ciliumService struct {
	Spec *struct {
		Frontend *ciliumAddress  `json:"frontend-address"`
		Backends []ciliumAddress `json:"backend-addresses"`
	} `json:"spec"`
}

type ciliumAddress struct {
	IP       string `json:"ip"`
	Port     uint16 `json:"port"`
	Protocol string `json:"protocol"`
	Scope    string `json:"scope"`
	State    string `json:"state"`
}

func ciliumAt(socket string, timeout time.Duration) dataplane {
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	return dataplane{
		name: Cilium,
		present: func() (bool, error) {
			if _, err := os.Stat(socket); errors.Is(err, fs.ErrNotExist) {
				return false, nil
			}
			// The socket may be left over from a Cilium that was removed.
			_, err := askCilium(context.Background(), client)
			return err == nil, err
		},
		follow: polled(func(ctx context.Context, _ uint8) (reading, error) {
			reply, err := askCilium(ctx, client)
			if err != nil {
				return nil, err
			}
			services, err := ciliumServices(reply)
			return func(service netip.AddrPort) ([]netip.AddrPort, error) { return ciliumBackends(services, service) }, err
		}),
	}
}

func askCilium(ctx context.Context, client *http.Client) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/v1/service", nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("ask Cilium's agent: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET /v1/service: Cilium's agent answers %s", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, ciliumReplyLimit))
}

func ciliumServices(reply []byte) ([]ciliumService, error) {
	var services []ciliumService
	if err := json.Unmarshal(reply, &services); err != nil {
		return nil, fmt.Errorf("the reply of Cilium's agent is not a list of services: %w", err)
	}
	if services == nil {
		return nil, errors.New("the reply of Cilium's agent is not a list of services: it is null")
	}
	return services, nil
}

func ciliumBackends(services []ciliumService, service netip.AddrPort) ([]netip.AddrPort, error) {
	var active, terminating []netip.AddrPort
	for _, item := range services {
		if item.Spec == nil || item.Spec.Frontend == nil {
			return nil, errors.New("the reply of Cilium's agent has a service without a frontend")
		}
		if !item.Spec.Frontend.serves(service) {
			continue
		}
		for _, backend := range item.Spec.Backends {
			if !backend.parsed().IsValid() {
				return nil, fmt.Errorf("the reply of Cilium's agent has a backend with the address %q", backend.IP)
			}
			switch backend.State {
			case "active", "":
				active = append(active, backend.parsed())
			case "terminating":
				terminating = append(terminating, backend.parsed())
			}
		}
	}
	if len(active) == 0 {
		return terminating, nil
	}
	return active, nil
}

func (a ciliumAddress) parsed() netip.AddrPort {
	ip, _, _ := strings.Cut(a.IP, "@") // a cluster mesh appends the cluster's ID
	addr, _ := netip.ParseAddr(ip)
	return netip.AddrPortFrom(addr, a.Port)
}

// serves ignores the protocol's case: the API's schema has "tcp", and the agent sends "TCP".
func (a ciliumAddress) serves(service netip.AddrPort) bool {
	protocol := strings.ToLower(a.Protocol)
	return a.parsed() == service && (protocol == "tcp" || protocol == "any" || protocol == "") && (a.Scope == "external" || a.Scope == "")
}
