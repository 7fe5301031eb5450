package proxies

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kubectl-lab/kubectl-lab/image/internal/clock"
	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/image/internal/nodetest"
	"github.com/kubectl-lab/kubectl-lab/pkg/lines"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pod is a network namespace with a stand-in for a proxy's admin port.
type pod struct {
	*Proxy
	got    nodetest.Lines
	answer atomic.Pointer[http.HandlerFunc]
}

func (p *pod) answers(with http.HandlerFunc) { p.answer.Store(&with) }

func says(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }
}

func newPod(t *testing.T, name, path, reply string) *pod {
	nodetest.Need(t, "nsenter")
	ns, err := container.NewNetns()
	must(t, err)
	nodetest.Run(t, fmt.Sprintf("nsenter --net=/proc/1/fd/%d ip link set lo up", ns.Fd()), "")
	p := &pod{}
	p.answers(says(reply))
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { (*p.answer.Load())(w, r) })
	server := &http.Server{Handler: mux}
	must(t, ns.Do(func() error {
		listener, err := net.Listen("tcp", "127.0.0.1:15000")
		if err == nil {
			go func() { _ = server.Serve(listener) }()
		}
		return err
	}))
	t.Cleanup(func() { _ = server.Close() })
	p.Proxy = New(ns, name, "worker", p.got.Emit)
	return p
}

const shop = "outbound|80||shop.prod.svc.cluster.local"

// cluster writes a cluster as Envoy does, with the host 10.244.1.N having the Nth flags.
func cluster(name string, flags ...string) string {
	text := name + "::observability_name::" + name + "\n" + name + "::default_priority::max_connections::4294967295\n" + name + "::added_via_api::true\n"
	for i, health := range flags {
		for _, stat := range []string{"cx_active::1", "hostname::", "health_flags::" + health, "weight::1", "success_rate::-1"} {
			text += fmt.Sprintf("%s::10.244.1.%d:8080::%s\n", name, i+1, stat)
		}
	}
	return text
}

func TestOnlyTheServicesHealthyHostsCount(t *testing.T) {
	names := []string{"outbound|8||shop.prod.svc.cluster.local", "outbound|80|v1|shop.prod.svc.cluster.local", "outbound|80||shop.prod2.svc.cluster.local", "inbound|8080||", "xds-grpc"}
	flags := rapid.SliceOfN(rapid.SampledFrom([]string{"healthy", "/failed_eds_health", "/failed_outlier_check/pending_dynamic_removal", "/eds_status_draining"}), 0, 9)
	rapid.Check(t, func(t *rapid.T) {
		own, want := flags.Draw(t, "own"), []string{}
		clusters := []string{cluster(shop, own...)}
		if rapid.Bool().Draw(t, "tunnelled") {
			clusters[0] = strings.ReplaceAll(clusters[0], "::10.", "::envoy://connect_originate/10.")
		}
		for _, name := range names {
			clusters = append(clusters, cluster(name, flags.Draw(t, name)...))
		}
		for i, health := range own {
			if health == "healthy" {
				want = append(want, fmt.Sprintf("10.244.1.%d:8080", i+1))
			}
		}
		got, err := healthyHosts(strings.Join(rapid.Permutation(clusters).Draw(t, "order"), ""), "outbound|80||shop.prod.svc.")
		if err != nil || got == nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestEachPodsSidecarIsReadInItsOwnNamespace(t *testing.T) {
	both := cluster(shop, "healthy", "healthy")
	a, b := newPod(t, "client-0", "/clusters", both), newPod(t, "client-1", "/clusters", both)
	for _, p := range []*pod{a, b} {
		go p.FollowHosts(t.Context(), "shop.prod", 80)
		if first := nodetest.Await[*lines.Hosts](t, &p.got, 1)[0]; len(first.Backends) != 2 || first.Prev != nil || first.Pod != p.pod || first.Node != "worker" {
			t.Errorf("the first reading is %+v", first)
		}
	}
	before := clock.Now()
	a.answers(says(cluster(shop, "/failed_eds_health", "healthy")))
	after := clock.Now()
	if change := nodetest.Await[*lines.Hosts](t, &a.got, 2)[1]; fmt.Sprint(change.Backends) != "[10.244.1.2:8080]" || *change.Prev > after || change.T < before {
		t.Errorf("a change between %v and %v gives %+v after %v", before, after, change, *change.Prev)
	}
	if other := nodetest.All[*lines.Hosts](&b.got); len(other) != 1 {
		t.Errorf("the other pod has %d lines", len(other))
	}
}

func TestASidecarsTroubleIsNoEmptyService(t *testing.T) {
	healthy := cluster(shop, "healthy")
	p := newPod(t, "client-0", "/clusters", healthy)
	go p.FollowHosts(t.Context(), "shop.prod", 80)
	nodetest.Await[*lines.Hosts](t, &p.got, 1)
	for want, trouble := range map[string]http.HandlerFunc{
		"has no cluster":   says(cluster("xds-grpc", "healthy")),
		"a whole line":     says(healthy[:strings.Index(healthy, "healthy")+4]),
		`address "pod:808`: says(strings.ReplaceAll(healthy, "10.244.1.1", "pod")),
		"answers 503": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, cluster(shop), http.StatusServiceUnavailable)
		},
		"answers 302": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"Timeout":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"unexpected EOF": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "99999")
			says(cluster(shop))(w, r)
		},
	} {
		p.answers(trouble)
		failure := nodetest.Find(t, &p.got, func(f *lines.ProxyFailure) bool { return strings.Contains(f.Why, want) })
		p.answers(says(healthy))
		if recovered := nodetest.Find(t, &p.got, func(h *lines.Hosts) bool { return h.T > failure.T }); *recovered.Prev > failure.T || failure.What != "hosts" {
			t.Errorf("%s: after %+v, the recovery claims a reading at %v", want, failure, *recovered.Prev)
		}
	}
	polled := make(chan bool)
	p.answers(func(w http.ResponseWriter, r *http.Request) {
		select {
		case polled <- true:
			says(healthy)(w, r)
		case <-r.Context().Done():
		}
	})
	for range 12 {
		<-polled
	}
	if readings, failures := len(nodetest.All[*lines.Hosts](&p.got)), len(nodetest.All[*lines.ProxyFailure](&p.got)); readings > failures+1 {
		t.Errorf("%d failures gave %d lines about hosts that never changed", failures, readings)
	}
	for _, line := range nodetest.All[*lines.Hosts](&p.got) {
		if len(line.Backends) != 1 {
			t.Errorf("got %+v", line)
		}
	}
}

func TestListenerUpdates(t *testing.T) {
	p := newPod(t, "shop-0", "/stats", "listener_manager.listener_modified_other: 9\nlistener_manager.listener_modified: 3\n")
	go p.FollowListeners(t.Context())
	nodetest.Await[*lines.ListenerUpdates](t, &p.got, 1)
	p.answers(says("listener_manager.listener_modified: many\n"))
	nodetest.Await[*lines.ProxyFailure](t, &p.got, 1)
	p.answers(says("listener_manager.listener_modified: 4\n"))
	if got := nodetest.Await[*lines.ListenerUpdates](t, &p.got, 2); got[0].Count != 3 || got[0].Prev != nil || got[1].Count != 4 || got[1].Prev == nil || got[1].Pod != "shop-0" {
		t.Errorf("got %+v and %+v", got[0], got[1])
	}
}

const dump = `{"workloads": [], "policies": [{"name": "kubectl-lab", "namespace": "prod", "action": "Deny"}], "certificates": [
 {"identity": "spiffe://cluster.local/ns/lab/sa/new", "state": "Initializing", "certChain": []},
 {"identity": "spiffe://cluster.local/ns/prod/sa/default", "state": "Available", "certChain": [
  {"pem": "", "serialNumber": "17", "expirationTime": "EXPIRY"}, {"serialNumber": "1", "expirationTime": "2099-01-01T00:00:00Z"}]}]}`

func TestZtunnel(t *testing.T) {
	expires := clock.Now() + 600_000
	p := newPod(t, "ztunnel-a", "/config_dump", strings.Replace(dump, "EXPIRY", time.Now().Add(10*time.Minute).Format(time.RFC3339), 1))
	got, err := p.Ztunnel(t.Context())
	if err != nil || fmt.Sprint(got.Policies) != "[prod/kubectl-lab]" || len(got.Certificates) != 1 ||
		got.Certificates[0].Serial != "17" || math.Abs(got.Certificates[0].Expires-expires) > 60_000 {
		t.Errorf("got %+v, %v; want an expiry near %v", got, err, expires)
	}
	for _, reply := range []string{`{"configs": []}`, "null", "[]", dump[:90], dump} {
		if p.answers(says(reply)); func() error { _, err := p.Ztunnel(t.Context()); return err }() == nil {
			t.Errorf("it took %.30q", reply)
		}
	}
}

const (
	textEntry = `[2026-01-02T03:04:05.678Z] "GET /cart?token=secret HTTP/1.1" 503 UF,URX upstream_reset_before_response_started{remote_connection_failure|secret} - ` +
		`"delayed connect error: Connection refused" 0 152 71 - "-" "secret" 1 2 3 - "agent" "id" "shop.prod" "10.244.1.5:8080" ` + shop + ` - 10.96.0.7:80 10.244.2.3:20001 - default`
	jsonEntry = `{"start_time":"2026-01-02T03:04:05.678Z","duration":26,"response_code":200,"response_flags":"-","response_code_details":"via_upstream",` +
		`"grpc_status":null,"upstream_request_attempt_count":1,"upstream_host":"10.244.1.6:8080","upstream_cluster":"` + shop + `","downstream_remote_address":"10.244.2.3:20001","path":"/secret"}`
)

func TestTheLogKeepsFailuresAndRetriesInEnvoysOwnWords(t *testing.T) {
	edit := func(entry string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(entry) }
	const ends = `"from":"10.244.2.3:20001","to":"10.244.1.6:8080"`
	for text, want := range map[string]string{
		textEntry: `"d":71,"p":"","code":503,"flags":"UF,URX","details":"upstream_reset_before_response_started","from":"10.244.2.3:20001","to":"10.244.1.5:8080"`,
		edit(textEntry, "503 UF,URX upstream_reset_before_response_started{", "200 - rbac_access_denied_matched_policy[", `"10.244.1.5:8080"`, `"-"`): `"d":71,"p":"","code":200,"details":"rbac_access_denied_matched_policy","from":"10.244.2.3:20001"`,
		edit(jsonEntry, `count":1`, `count":2`):      `"d":26,"p":"","code":200,"details":"via_upstream","tries":2,` + ends,
		edit(jsonEntry, "null", `"7"`):               `"d":26,"p":"","code":200,"grpc":7,"details":"via_upstream","tries":1,` + ends,
		edit(jsonEntry, "200,", "0,", `"-"`, `"DC"`): `"d":26,"p":"","code":0,"flags":"DC","details":"via_upstream","tries":1,` + ends,
		jsonEntry:                                              "",
		edit(jsonEntry, "200,", "0,"):                          "", // a TCP connection that ended well
		edit(textEntry, "503 UF,URX", "200 -"):                 "",
		`{"level":"error","msg":"500"}`:                        "",
		"2026-01-02T03:04:05.678Z\tinfo\tEnvoy proxy is ready": "",
	} {
		got := ""
		if entry, ok := parseEntry(text); ok && entry.line() != nil {
			line := entry.line()
			if age := time.Since(entry.Start); math.Abs(clock.Now()-line.T-clock.Millis(age)) > 60_000 {
				t.Errorf("the stamp %v is not %s old", line.T, age)
			}
			line.T = 0
			encoded, _ := json.Marshal(line)
			got = strings.TrimSuffix(strings.TrimPrefix(string(encoded), `{"t":0,`), "}")
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestTheLogIsFollowedThroughRotationAndRestart(t *testing.T) {
	folder := t.TempDir()
	open := func(name string) *os.File {
		file, err := os.Create(filepath.Join(folder, name))
		must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	inbound := strings.NewReplacer(shop, "inbound|8080||").Replace
	entry := func(code int) string { return inbound(strings.Replace(jsonEntry, "200,", fmt.Sprint(code, ","), 1)) }
	log := func(file *os.File, tag, text string) { fmt.Fprintf(file, "2026-01-02T03:04:05.6Z %s %s\n", tag, text) }
	var got nodetest.Lines
	p := &Proxy{pod: "shop-0", emit: got.Emit}
	if err := p.FollowLog(t.Context(), folder, true); err == nil {
		t.Error("it follows a log that is not there")
	}
	first := open("9.log")
	log(first, "stdout F", entry(400))
	must(t, p.FollowLog(t.Context(), folder, true))

	log(first, "stdout F", textEntry) // the server's own call
	log(first, "stdout P", entry(501)[:50])
	log(first, "stderr F", "a warning")
	log(first, "stdout F", entry(501)[50:])
	fmt.Fprint(first, "2026-01-02T03:04:05.6Z stdout F "+entry(502)[:50])
	nodetest.Await[*lines.Access](t, &got, 1)
	must(t, os.Rename(first.Name(), first.Name()+".20260102-030405"))
	fmt.Fprintln(first, entry(502)[50:])
	log(open("9.log"), "stdout F", entry(503))
	nodetest.Await[*lines.Access](t, &got, 3)
	log(open("10.log"), "stdout F", entry(504))
	for i, line := range nodetest.Await[*lines.Access](t, &got, 4) {
		if line.Code != 501+i || !line.Inbound || line.Pod != "shop-0" {
			t.Errorf("line %d is %+v", i, line)
		}
	}
}

func FuzzReplies(f *testing.F) {
	for _, seed := range []string{cluster(shop, "healthy", "/x"), textEntry, jsonEntry, dump, updatesStat + ": 1\n", "t stdout P a\nt stdout F " + textEntry + "\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _ := healthyHosts(text, shop)
		for _, host := range hosts {
			if _, err := netip.ParseAddrPort(host); err != nil {
				t.Error(err)
			}
		}
		_, _ = listenerUpdates(text)
		_, _ = parseDump([]byte(text))
		check := func(text string) {
			if entry, ok := parseEntry(text); ok && entry.line() != nil {
				if encoded, err := lines.Marshal(entry.line()); err != nil || len(encoded) > 512 || strings.ContainsAny(string(encoded), ` \/?`) {
					t.Errorf("foreign text in %s (%v)", encoded, err)
				}
			}
		}
		check(text)
		(&containerLog{handle: check}).read(strings.NewReader(text))
	})
}
