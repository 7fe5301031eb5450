package record

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// CopyLabel marks, and selects, the pods of a copy that tune has made of a workload.
const CopyLabel = "kubectl-lab/copy"

var (
	sideOfCopy = regexp.MustCompile(`-(before|after)$`)
	plainRef   = regexp.MustCompile(`^\w+/[\w.-]+$`)
)

// Original returns a workload's TYPE/NAME. For a copy, which has been deleted since, it is that of the user's own.
func (h *Header) Original(of Subject) string {
	if of.Selector[CopyLabel] == "" {
		return of.Workload
	}
	kind, _, _ := strings.Cut(of.Workload, "/")
	return kind + "/" + sideOfCopy.ReplaceAllString(h.Cell.Metadata.Name, "")
}

// Command writes the line that runs a verb, such as "tune" or "fault node-drain", on a workload of the
// record's system with the record's traffic. A comment at its end names the flags that it cannot give.
// It is safe to paste, whatever the record holds.
func (h *Header) Command(verb string, on Subject) string {
	line := commandLine{words: []string{"kubectl lab", verb, "TYPE/NAME"}}
	if ref := h.Original(on); plainRef.MatchString(ref) {
		line.words[2] = ref
	}
	line.add("-n", on.Namespace, "default")
	w, clients := *cmp.Or(h.Cell.Spec.Workload, &cell.Workload{}), h.Cell.Spec.Clients
	if on.Workload == h.Subject.Workload && on.Namespace == h.Subject.Namespace {
		if on.Selector[CopyLabel] == "" {
			line.add("--service", w.Service, "")
		}
		line.add("--port", w.Port, "")
		line.add("--via", w.Via, "")
		line.add("--container", w.Container, "")
		line.add("--dependency", w.Dependency, "")
	} else {
		line.addEntry(h, on)
	}
	line.addTraffic(clients)
	if strings.HasPrefix(verb, "fault") {
		line.addRouting(clients)
	} else if clients.Direct() {
		line.note = "its clients cannot pick pods for themselves, as yours did"
	}
	line.add("--warmup", w.Warmup.String(), "0s")
	line.add("--ready-timeout", w.ReadyTimeout.String(), "0s")
	return line.String()
}

type commandLine struct {
	words, missing []string
	note           string
}

// add gives a flag unless it has its usual value.
func (c *commandLine) add(flag, value, usual string) {
	switch {
	case value == "" || value == usual:
	case len(value) > 200 || holdsDigest.MatchString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }):
		c.missing = append(c.missing, flag)
	default:
		c.words = append(c.words, flag, shellescape.Quote(value))
	}
}

var (
	holdsDigest = regexp.MustCompile(`redacted-[0-9a-f]{12}$`)
	headerName  = regexp.MustCompile(`^([\w-]{1,60}):`)
)

func (c *commandLine) turnOn(flag string, on bool) {
	if on {
		c.words = append(c.words, flag)
	}
}

// addEntry leads the traffic to another workload than the subject, by the way that it took.
func (c *commandLine) addEntry(h *Header, on Subject) {
	entry := cell.Via{Kind: cell.ViaService, Namespace: h.Subject.Namespace, Name: h.Subject.Service, Port: strconv.Itoa(h.Subject.Port)}
	if w := h.Cell.Spec.Workload; w != nil && w.Via != "" {
		var err error
		if entry, err = cell.ParseVia(w.Via); err != nil {
			c.missing = append(c.missing, "--via")
			return
		}
		entry.Namespace = cmp.Or(entry.Namespace, h.Subject.Namespace)
	}
	if entry.Namespace == on.Namespace {
		if entry.Kind == cell.ViaService && entry.Name == on.Service {
			c.add("--port", entry.Port, "") // the clients dial it
			return
		}
		entry.Namespace = ""
	}
	c.add("--via", entry.String(), "")
}

func (c *commandLine) addTraffic(clients cell.Clients) {
	usual := cell.DefaultClients()
	c.add("--protocol", string(clients.Protocol), string(usual.Protocol))
	c.add("--requests", clients.Requests, "")
	for _, name := range clients.IncludeRequests {
		c.add("--include-request", name, "")
	}
	for _, name := range clients.ExcludeRequests {
		c.add("--exclude-request", name, "")
	}
	c.add("--method", clients.Method, "GET")
	c.add("--path", clients.Path, usual.Path)
	c.turnOn("--tls", clients.TLS)
	c.add("--grpc-method", clients.GRPCMethod, "")
	c.add("--protoset", clients.Protoset, "")
	for _, header := range clients.Headers {
		if name := headerName.FindStringSubmatch(header); name != nil && holdsDigest.MatchString(header) {
			c.missing = append(c.missing, "-H for "+name[1])
		} else {
			c.add("-H", header, "")
		}
	}
	c.add("--body", clients.Body, "")
	c.add("--body-file", clients.BodyFile, "")
	c.add("--accept", strings.Join(clients.Accept, ","), "")
	c.add("--slow-path", clients.SlowPath, "")
	c.add("--rate", fmt.Sprint(cmp.Or(clients.Rate, usual.Rate)), fmt.Sprint(usual.Rate))
	c.add("--connections", strconv.Itoa(clients.Connections), "0")
	c.add("--timeout", cmp.Or(clients.Timeout, usual.Timeout).String(), usual.Timeout.String())
	c.turnOn("--session-check", clients.SessionCheck != nil)
}

func (c *commandLine) addRouting(clients cell.Clients) {
	if clients.Route != nil {
		c.missing = append(c.missing, "--route") // the record has the rule, and not its file
	}
	c.add("--keys", strconv.Itoa(clients.Keys), "0")
	c.turnOn("--dns", clients.DNS)
}

func (c *commandLine) String() string {
	var comments []string
	if len(c.missing) > 0 {
		comments = append(comments, "add your "+strings.Join(slices.Compact(c.missing), ", ")+", which the record does not keep")
	}
	if c.note != "" {
		comments = append(comments, c.note)
	}
	if comments == nil {
		return strings.Join(c.words, " ")
	}
	return strings.Join(c.words, " ") + " # " + strings.Join(comments, ", and ")
}
