package proxies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// Ztunnel reads the policies and the leaf certificates of a ztunnel.
func (p *Proxy) Ztunnel(ctx context.Context) (wire.Ztunnel, error) {
	reply, err := p.get(ctx, "/config_dump")
	if err != nil {
		return wire.Ztunnel{}, err
	}
	return parseDump(reply)
}

func parseDump(reply []byte) (state wire.Ztunnel, err error) {
	var dump struct {
		Policies     []struct{ Namespace, Name string }
		Certificates []struct {
			Identity  string
			CertChain []struct {
				SerialNumber   string
				ExpirationTime time.Time
			}
		}
	}
	if err := json.Unmarshal(reply, &dump); err != nil {
		return state, fmt.Errorf("read ztunnel's configuration: %w", err)
	}
	if dump.Policies == nil || dump.Certificates == nil {
		return state, errors.New("ztunnel's configuration has no list of policies or of certificates")
	}
	for _, policy := range dump.Policies {
		state.Policies = append(state.Policies, policy.Namespace+"/"+policy.Name)
	}
	for _, held := range dump.Certificates {
		if len(held.CertChain) > 0 { // one that is being fetched has none
			leaf := held.CertChain[0]
			state.Certificates = append(state.Certificates, wire.Certificate{Identity: held.Identity, Serial: leaf.SerialNumber, Expires: stampOf(leaf.ExpirationTime)})
		}
	}
	return state, nil
}
