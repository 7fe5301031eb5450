package requestfile

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func harOf(urls []string) string {
	entries := make([]string, len(urls))
	for i, url := range urls {
		entries[i] = fmt.Sprintf(`{"request": {"method": "GET", "url": %q}}`, url)
	}
	return `{"log": {"entries": [` + strings.Join(entries, ",") + `]}}`
}

func weightsByName(f *File) map[string]int {
	weights := map[string]int{}
	for _, r := range f.Mix.Requests {
		weights[r.Name] += r.Weight
	}
	return weights
}

func TestARecordingIsWeightedByHowOftenEachRequestOccurs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var urls []string
		want := map[string]int{}
		for _, path := range rapid.SliceOfN(rapid.StringMatching(`/[a-c](\?[12])?`), 2, 60).Draw(t, "paths") {
			urls = append(urls, "https://shop.example"+path, "https://cdn.example/a.js", "https://cdn.example/b.css")
			want["GET "+path[:2]]++
		}
		urls = append(urls, "https://other.example/a")
		f := mustParse(t, harOf(rapid.Permutation(urls).Draw(t, "order")), Options{})
		if got := weightsByName(f); !maps.Equal(got, want) || f.Mix.Host != "shop.example" {
			t.Fatalf("got %v at %s, want %v", got, f.Mix.Host, want)
		}
	})
}

func TestALongRecordingKeepsItsShares(t *testing.T) {
	var urls []string
	for i := range 3000 {
		urls = append(urls, fmt.Sprintf("http://shop/items/%d", i))
	}
	f := mustParse(t, harOf(append(urls, "http://shop/cart", "http://shop/cart")), Options{})
	if got := weightsByName(f); len(f.Mix.Requests) != mostRequests || !maps.Equal(got, map[string]int{"GET /items/{id}": 3000, "GET /cart": 2}) {
		t.Errorf("%d requests weigh %v", len(f.Mix.Requests), got)
	}
}

func TestAHostHeaderChoosesAmongARecordingsHosts(t *testing.T) {
	f := mustParse(t, harOf([]string{"http://a/x", "http://a/x", "http://b/y"}), Options{Headers: []string{"Host: b"}})
	same(t, []string{"GET b/y"}, allSent(f))
}
