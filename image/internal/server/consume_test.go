package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func ask(c *consumer, method, path, body string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	c.handler().ServeHTTP(answer, httptest.NewRequest(method, path, strings.NewReader(body)))
	return answer
}

func TestPortionsAddUpUntilEachExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c consumer
		ask(&c, "POST", "/consume", `{"millicores": 10, "bytes": 4096, "metric": 1.5, "for": "1s"}`)
		ask(&c, "POST", "/consume", `{"millicores": 20, "bytes": 8192, "metric": 2, "for": "2s"}`)
		for _, want := range []struct {
			millicores float64
			bytes      int
			metric     string
		}{{30, 12288, "3.5"}, {20, 8192, "2"}, {0, 0, "0"}} {
			exposed := ask(&c, "GET", "/metrics", "").Body.String()
			if total := c.total(); total.Millicores != want.millicores || total.Bytes != want.bytes ||
				!strings.HasSuffix(exposed, "# TYPE kubectl_lab_load gauge\nkubectl_lab_load "+want.metric+"\n") {
				t.Errorf("got %+v and %q, want %+v", total, exposed, want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestAPortionIsSmallAndExpires(t *testing.T) {
	for _, body := range []string{`{"millicores": 10}`, `{"for": "11s"}`, `{"for": "1s", "bytes": 300000000}`, `{"for": "1s", "millicores": -1}`, `text`} {
		var c consumer
		if answer := ask(&c, "POST", "/consume", body); answer.Code != http.StatusBadRequest || c.portions != nil {
			t.Errorf("%s got %d", body, answer.Code)
		}
	}
}

// The process gets an uneven share of a core and has other work too, yet enough in all.
func TestTheBudgetMakesUpForSlicesThatWereStarved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const slices = 400
		cores := rapid.Float64Range(0.1, 0.5).Draw(t, "cores")
		starved := rapid.IntRange(0, 15).Draw(t, "slices in a row with no CPU")
		other := time.Duration(rapid.Int64Range(0, int64(burnSlice/20)).Draw(t, "other work"))
		var account budget
		var used, total time.Duration
		for i := range slices {
			owed := account.owed(cores, burnSlice, used)
			if used = min(burnSlice, max(0, owed)+other); i%40 < starved {
				used = 0
			}
			total += used
		}
		if share := float64(total) / float64(slices*burnSlice) / cores; share < 0.99 || share > 1.01 {
			t.Errorf("it used %.3f of what was asked", share)
		}
	})
}
