//go:build unix

package judgecmd

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each HTML report on each screen")

func TestEveryHTMLReportCanBeReadInABrowser(t *testing.T) {
	const examples = "../../../examples/records/"
	long := ownHeader(strings.Repeat("a-very-long-name-", 4))
	long.System = &record.System{}
	for _, hop := range [][2]string{{"", long.Subject.Workload}, {long.Subject.Workload, "deploy/cart"}, {long.Subject.Workload, "deploy/search"}, {"deploy/cart", "sts/redis"}, {"deploy/cart", "sts/db"}} {
		long.System.Hops = append(long.System.Hops, record.Hop{From: record.Party{Workload: hop[0]}, To: record.Party{Workload: hop[1]}})
	}
	pages := map[string][]string{
		"set":        {examples},
		"predicted":  {examples + "app-stall.jsonl.zst"},
		"comparison": {"compare", examples + "pod-deletion.jsonl.zst", examples + "pod-deletion-pre-stop.jsonl.zst"},
		"check":      {checkOf(t, nil, []string{"warm", "redis-deletion"}, "warm")},
		"system":     {"testdata/three-tiers.jsonl.zst"},
		"long":       {write(t, filepath.Join(t.TempDir(), "own.jsonl"), recordOf(t, long, 7, -1)), "absent.jsonl", "../../record/testdata/reference-2.json"},
	}
	browser, inspection := startChromium(t), string(must(os.ReadFile("testdata/layout.js")))
	for name, args := range pages {
		path := write(t, filepath.Join(t.TempDir(), name+".html"), []byte(labjudge(t, nil, append(args, "-o", "html")...).out))
		browser.open(t, path)
		for _, screen := range []struct {
			width  int
			scheme string
		}{{1280, "light"}, {1280, "dark"}, {820, "light"}, {375, "light"}, {375, "dark"}} {
			view := fmt.Sprintf("%s-%d-%s", name, screen.width, screen.scheme)
			browser.do(t, "Emulation.setDeviceMetricsOverride", object{"width": screen.width, "height": 1600, "deviceScaleFactor": 1, "mobile": false}, nil)
			browser.do(t, "Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": screen.scheme}}}, nil)
			var found struct {
				Result           struct{ Value []string }
				ExceptionDetails json.RawMessage
			}
			browser.do(t, "Runtime.evaluate", object{"expression": inspection, "returnByValue": true}, &found)
			if found.Result.Value == nil || len(found.Result.Value) > 0 {
				t.Errorf("%s: %s%s", view, strings.Join(found.Result.Value, "\n"), found.ExceptionDetails)
			}
			if *screenshots != "" {
				var picture struct{ Data []byte }
				browser.do(t, "Page.captureScreenshot", object{}, &picture)
				sample.Must(t, os.WriteFile(filepath.Join(*screenshots, view+".png"), picture.Data, 0o666))
			}
		}
	}
}
