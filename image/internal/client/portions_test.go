package client

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

func TestThePortionsThatAreAliveMakeTheTotalEachOnItsOwnConnection(t *testing.T) {
	type arrival struct {
		wire.Portion
		from string
	}
	arrivals := make(chan arrival, 1000)
	_, address := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		got := arrival{from: r.RemoteAddr}
		_ = json.NewDecoder(r.Body).Decode(&got.Portion) // an empty one fails below
		arrivals <- got
	})
	var s spreader
	must(t, s.consume(t.Context(), wire.Consumption{Address: address, Load: faults.Load{CPU: 500, Memory: 80, Metric: 10}}))
	defer func() { must(t, s.consume(t.Context(), wire.Consumption{})) }()
	first, second := <-arrivals, <-arrivals
	alive := float64(first.For.Std() / portionEvery)
	if first.Millicores*alive != 500 || float64(first.Bytes)*alive != 80<<20 || first.Metric*alive != 10 || first.from == second.from {
		t.Errorf("got %+v and %+v", first, second)
	}
}
