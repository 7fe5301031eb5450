package mix

import (
	"math/rand/v2"
	"slices"
)

// Deck says which request is next. It deals each as often as its weight, in a new order
// each round. So the shares are exact, and no request keeps to one kept connection.
type Deck struct {
	cards  []int
	dealt  int
	random *rand.Rand
}

// NewDeck returns nil if no request has a weight. The same seed and stream give the same order.
func NewDeck(requests []Request, seed, stream uint64) *Deck {
	divisor := 0
	for _, r := range requests {
		for w := r.Weight; w > 0; {
			divisor, w = w, divisor%w
		}
	}
	if divisor == 0 {
		return nil
	}
	d := &Deck{random: rand.New(rand.NewPCG(seed, stream))}
	for i, r := range requests {
		d.cards = append(d.cards, slices.Repeat([]int{i}, max(0, r.Weight)/divisor)...)
	}
	return d
}

// Next returns the index of a request.
func (d *Deck) Next() int {
	rest := d.cards[d.dealt:]
	pick := d.random.IntN(len(rest))
	rest[0], rest[pick] = rest[pick], rest[0]
	d.dealt = (d.dealt + 1) % len(d.cards)
	return rest[0]
}
