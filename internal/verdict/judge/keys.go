package judge

import (
	"errors"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// Cache is what memcached clients found in a run.
type Cache struct {
	Hits   int `json:"hits"`
	Misses int `json:"misses"`
	// Keys, Lost and Held are from the count at the run's end. Held is nil if there was none.
	Keys int            `json:"keys"`
	Lost int            `json:"lost"`
	Held map[string]int `json:"held"`
}

func (s *Search) cache() *Cache {
	if s.header.Cell.Spec.Clients.Protocol != cell.Memcached {
		return nil
	}
	found := &Cache{}
	for i := range s.run.Requests {
		if r := &s.run.Requests[i]; r.Cache == lines.CacheHit && s.run.Within(r.T) {
			found.Hits++
		} else if r.Cache == lines.CacheMiss && s.run.Within(r.T) {
			found.Misses++
		}
	}
	for _, keys := range all[*lines.Keys](s) {
		found.Keys, found.Lost, found.Held = keys.Total, keys.Lost, keys.Held
	}
	return found
}

func keysKind() kind {
	return kind{
		check: checkKeys, measure: measures("lost keys", Keys),
		claim: func(p *cell.Prediction) string {
			if p.Lost.Max == 0 {
				return "the cache to keep every key"
			}
			return "the cache to lose " + between(*p.Lost, "key")
		},
		lacks: func(p *cell.Prediction) string {
			if p.Lost == nil {
				return `a range in "lost"`
			}
			return ""
		},
	}
}

func inspectKeys(s *Search) finding {
	if s.header.Cell.Spec.Expect.Kind == cell.Keys && len(all[*lines.Keys](s)) == 0 { // nothing was seen, so nothing can fail
		return finding{flaw: "the record has no count of the cache's keys"}
	}
	return finding{}
}

func checkKeys(t *trial, p *cell.Prediction) error {
	cache := t.facts.Cache
	if cache == nil || cache.Keys == 0 {
		return errors.New("its keys were not counted")
	}
	if t.count(cache.Lost); !p.Lost.Holds(cache.Lost) {
		t.problem("the cache lost %s of its %s, and not %s", words.Decimal(float64(cache.Lost)), words.Plural(cache.Keys, "key"), between(*p.Lost, "key"))
	}
	return nil
}
