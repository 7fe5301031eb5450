package mix

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func deal(requests []Request, seed, stream uint64, n int) (order []int) {
	deck := NewDeck(requests, seed, stream)
	for range n {
		order = append(order, deck.Next())
	}
	return order
}

func TestEachRoundHasTheExactShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requests, round := []Request{{Weight: rapid.IntRange(1, 40).Draw(t, "first")}}, 0
		for _, weight := range rapid.SliceOfN(rapid.IntRange(0, 40), 0, 12).Draw(t, "others") {
			requests = append(requests, Request{Weight: weight})
		}
		for _, r := range requests {
			round += r.Weight
		}
		for dealt := range slices.Chunk(deal(requests, rapid.Uint64().Draw(t, "seed"), 0, 3*round), round) {
			counts := make([]int, len(requests))
			for _, i := range dealt {
				counts[i]++
			}
			if !slices.EqualFunc(counts, requests, func(n int, r Request) bool { return n == r.Weight }) {
				t.Fatalf("a round dealt %v", counts)
			}
		}
	})
}

func TestTheSeedGivesTheOrder(t *testing.T) {
	requests := []Request{{Weight: 1}, {Weight: 1}}
	order := deal(requests, 7, 0, 100)
	if !slices.Equal(order, deal(requests, 7, 0, 100)) || slices.Equal(order, deal(requests, 8, 0, 100)) || slices.Equal(order, deal(requests, 7, 1, 100)) {
		t.Error("the order does not follow from the seed and the stream")
	}
	// With two kept connections in rotation, each must carry both requests.
	var even []int
	for pair := range slices.Chunk(order, 2) {
		even = append(even, pair[0])
	}
	if !slices.Contains(even, 0) || !slices.Contains(even, 1) {
		t.Errorf("every round has the same order: %v", order)
	}
}

func TestValues(t *testing.T) {
	yesterday := time.Now().UTC().Add(-24 * time.Hour)
	for want, value := range map[string]Value{
		`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`: {Kind: UUID},
		`^-[23]$`:   {Kind: Integer, Min: -3, Max: -1},
		`^[xy]{5}$`: {Kind: Letters, Alphabet: "xy", Max: 5},
		`^\d{4}-\d\d-\d\dT\d\d%3A\d\d%3A\d\d\.\d{3}Z$`: {Kind: ISOTime, Escape: true},
		`^\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT$`:       {Kind: HTTPTime},
	} {
		for range 20 {
			if got := new(Filler).Fill(Text{{Blank: &value}}); !regexp.MustCompile(want).Match(got) {
				t.Fatalf("%s gave %s", value.Kind, got)
			}
		}
	}
	stamp, _ := strconv.ParseInt(string(new(Filler).Fill(Text{{Blank: &Value{Kind: UnixTime, Offset: -24 * time.Hour}}})), 10, 64)
	if off := stamp - yesterday.Unix(); off < 0 || off > 600 {
		t.Errorf("yesterday is %d s off", off)
	}
}

func TestAKeyedValueIsOneForARequest(t *testing.T) {
	keyed, free := Text{{Blank: &Value{Kind: UUID, Key: "id"}}}, Text{{Blank: &Value{Kind: UUID}}}
	var one, other Filler
	if string(one.Fill(keyed)) != string(one.Fill(slices.Clone(keyed))) {
		t.Error("one request got two values of a variable")
	}
	if string(one.Fill(keyed)) == string(other.Fill(keyed)) || string(one.Fill(free)) == string(one.Fill(slices.Clone(free))) {
		t.Error("a value was repeated")
	}
}

func TestAnyBytesSurviveTheWireAndTheRequestLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
		encoded, _ := json.Marshal(Fixed(string(raw)))
		var text Text
		if err := json.Unmarshal(encoded, &text); err != nil || string(new(Filler).Fill(text)) != string(raw) {
			t.Fatalf("came back as %v, %v", text, err)
		}
		target := EscapeTarget(append([]byte("/a"), raw...))
		if _, err := url.ParseRequestURI(target); err != nil || EscapeTarget([]byte(target)) != target || !regexp.MustCompile(`^[!-~]+$`).MatchString(target) {
			t.Fatalf("the target is %q: %v", target, err)
		}
	})
}
