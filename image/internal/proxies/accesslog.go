package proxies

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

// FollowLog emits the failed and retried requests that a sidecar logs from now on, until ctx ends. The
// folder is the kubelet's for its container. For a server it leaves out the calls that the pod makes itself.
func (p *Proxy) FollowLog(ctx context.Context, folder string, server bool) error {
	return tail(ctx, folder, func(text string) {
		entry, ok := parseEntry(text)
		if !ok || server && strings.HasPrefix(entry.Cluster, "outbound|") {
			return
		}
		if line := entry.line(); line != nil {
			line.Pod, line.Inbound = p.pod, server
			p.emit(line)
		}
	})
}

// entry is one line of an access log, with the keys of Istio's JSON format and the two that "up" adds.
type entry struct {
	Start      time.Time `json:"start_time"`
	Duration   number    `json:"duration"`
	Code       number    `json:"response_code"`
	Flags      string    `json:"response_flags"`
	Details    string    `json:"response_code_details"`
	Upstream   string    `json:"upstream_host"`
	Cluster    string    `json:"upstream_cluster"`
	Downstream string    `json:"downstream_remote_address"`
	GRPCStatus number    `json:"grpc_status"`
	Attempts   number    `json:"upstream_request_attempt_count"`
}

// number is zero where Envoy has no value. Depending on its version, it writes numbers bare or in quotes.
type number uint32

func numberOf(text string) number {
	n, _ := strconv.ParseUint(text, 10, 31)
	return number(n)
}

func (n *number) UnmarshalJSON(text []byte) error {
	*n = numberOf(strings.Trim(string(text), `"`))
	return nil
}

// textFormat is Istio's default. The headers in the middle may hold anything, so it is anchored at both ends.
var textFormat = regexp.MustCompile(`^\[(\S+)\] "\S+ \S+ \S+" (\d+) (\S+) (\S+) .*?" \d+ \d+ (\d+) \S+ ".*" "(\S+)" (\S+) \S+ \S+ (\S+) \S+ \S+$`)

// parseEntry is not ok for the proxy's other messages, which share the log.
func parseEntry(text string) (e entry, ok bool) {
	if strings.HasPrefix(text, "{") {
		err := json.Unmarshal([]byte(text), &e)
		return e, err == nil && !e.Start.IsZero()
	}
	f := textFormat.FindStringSubmatch(text)
	if f == nil {
		return e, false
	}
	start, err := time.Parse(time.RFC3339Nano, f[1])
	return entry{
		Start: start, Code: numberOf(f[2]), Flags: f[3], Details: f[4], Duration: numberOf(f[5]),
		Upstream: f[6], Cluster: f[7], Downstream: f[8],
	}, err == nil
}

// Only Envoy's own words go into a record. What follows them in the details can quote a request.
var (
	flagWords   = regexp.MustCompile(`^[A-Z]{2,8}(,[A-Z]{2,8}){0,8}$`)
	detailWords = regexp.MustCompile(`^[a-z][a-z0-9_.]{0,63}`)
)

// line returns nil for a request that succeeded at its first attempt.
func (e entry) line() *lines.Access {
	line := &lines.Access{
		Head: lines.Head{T: stampOf(e.Start)}, Duration: float64(e.Duration),
		Code: int(e.Code), GRPCStatus: int(e.GRPCStatus), Attempts: int(e.Attempts),
		Flags: flagWords.FindString(e.Flags), Details: detailWords.FindString(e.Details),
		From: addressOf(e.Downstream), Upstream: addressOf(e.Upstream),
	}
	if !line.Failed() && line.Attempts <= 1 {
		return nil
	}
	return line
}
