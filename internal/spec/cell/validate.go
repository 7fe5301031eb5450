package cell

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// The values that a cell's enumerated fields can take.
var (
	Dataplanes = []string{"iptables", "nftables", "ipvs", "cilium"}
	Meshes     = []string{"sidecar", "ambient"}
)

var (
	// A name becomes a file's name, so it has no separator and no leading dot.
	validName   = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,127}$`)
	validRef    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9.]*/[a-z0-9][a-z0-9.-]*$`)
	validStatus = regexp.MustCompile(`^[1-5](xx|[0-9][0-9])$`)
)

// Validate returns nil, or every mistake in the cell as Mistakes.
func (c Cell) Validate() error {
	var found Mistakes
	root := field{found: &found}
	oneOf(root.at("apiVersion"), c.APIVersion, []string{APIVersion})
	oneOf(root.at("kind"), c.Kind, []string{Kind})
	if !validName.MatchString(c.Metadata.Name) {
		root.at("metadata.name").wrong("%q is not a name: use up to 128 lower-case letters, digits, dots and hyphens", c.Metadata.Name)
	}
	c.Spec.validate(root.at("spec"))
	if len(found) == 0 {
		return nil
	}
	return found
}

func (s Spec) validate(f field) {
	s.Cluster.validate(f.at("cluster"))
	switch {
	case s.Server != nil && s.Workload != nil:
		f.at("server").wrong("a cell tests the built-in server or your own workload: remove server or workload")
	case s.Server != nil:
		s.Server.validate(f.at("server"))
	case s.Workload != nil:
		s.Workload.validate(f.at("workload"), s.Traits().HitsSystem())
		s.validateVia(f.at("workload.via"))
	default:
		f.wrong("there is nothing to test: add server or workload")
	}
	s.Clients.validate(f.at("clients"))
	s.Clients.validateRequests(f.at("clients"))
	s.validateStreams(f.at("clients"))
	s.validateRouting(f.at("clients"))
	s.validateFault(f)
	if s.Expect != nil {
		s.Expect.validate(f.at("expect"))
		s.validateClaims(f.at("expect"))
	}
	if harm := s.Traits().Harm; s.Calibrates && harm != faults.OpDelete && harm != faults.OpDeny {
		f.at("calibrates").wrong("only a pod-deletion or an authorization-policy measures propagation")
	}
	f.at("runs").count(s.Runs, 1, 1000)
	f.at("warmups").count(s.Warmups, 0, 100)
}

func (c Cluster) validate(f field) {
	if c.Dataplane != "" {
		oneOf(f.at("dataplane"), c.Dataplane, Dataplanes)
	}
	if c.Mesh != "" {
		oneOf(f.at("mesh"), c.Mesh, Meshes)
	}
	f.at("workers").count(c.Workers, 0, 20)
	f.at("minSyncPeriod").duration(c.MinSyncPeriod, 0)
}

func (s Server) validate(f field) {
	f.at("replicas").count(s.Replicas, 1, 100)
	f.at("grace").wholeSeconds(s.Grace, 0)
	f.at("preStop").duration(s.PreStop, 0)
	f.at("minReady").wholeSeconds(s.MinReady, 0)
	if s.Controller != "" {
		oneOf(f.at("controller"), s.Controller, Controllers)
	}
	s.Readiness.validate(f.at("readinessProbe"))
	s.Liveness.validate(f.at("livenessProbe"))
	if s.Startup != nil {
		s.Startup.validate(f.at("startupProbe"))
	}
	f.at("shutdown.hold").duration(s.Shutdown.Hold, 0)
	f.at("shutdown.drain").duration(s.Shutdown.Drain, 0)
	f.at("idleTimeout").duration(s.IdleTimeout, 0)
	if s.Redis != nil {
		f.at("redis.timeout").duration(s.Redis.Timeout, Millisecond)
	}

	h, f := s.Health, f.at("health")
	f.at("interval").duration(h.Interval, 10*Millisecond)
	if !(h.Jitter >= 0 && h.Jitter < 1) {
		f.at("jitter").wrong("%v is out of range: use a share from 0 to under 1, such as 0.2", h.Jitter)
	}
	f.at("timeout").duration(h.Timeout, Millisecond)
	f.at("unreadyAfter").count(h.UnreadyAfter, 1, 1000)
	f.at("readyAfter").count(h.ReadyAfter, 1, 1000)
	f.at("deadAfter").duration(h.DeadAfter, 0)
	f.at("watchdog").duration(h.Watchdog, 0)
}

func (p Probe) validate(f field) {
	f.at("period").wholeSeconds(p.Period, Second)
	f.at("threshold").count(p.Threshold, 1, 1000)
	f.at("timeout").wholeSeconds(p.Timeout, Second)
}

func (w Workload) validate(f field, hitsSystem bool) {
	if entryAlone := w.Ref == "" && w.Via != "" && hitsSystem; !entryAlone && !validRef.MatchString(w.Ref) {
		f.at("ref").wrong("%q is not TYPE/NAME, such as deploy/shop", w.Ref)
	}
	f.at("warmup").duration(w.Warmup, 0)
	f.at("readyTimeout").duration(w.ReadyTimeout, 0)
}

const mostRate = 100000

func (c Clients) validate(f field) {
	oneOf(f.at("protocol"), c.Protocol, Protocols)
	if !(c.Rate >= 0.1 && c.Rate <= mostRate) {
		f.at("rate").wrong("%v is out of range: use 0.1 to 100000 requests a second", c.Rate)
	}
	f.at("timeout").duration(c.Timeout, Millisecond)
	f.at("connections").count(c.Connections, 0, 1000)
	if check := c.SessionCheck; check != nil {
		if c.Protocol != H2C {
			f.at("sessionCheck").wrong("only h2c clients check their sessions: set protocol to h2c")
		}
		f.at("sessionCheck.idle").duration(check.Idle, Millisecond)
		f.at("sessionCheck.timeout").duration(check.Timeout, Millisecond)
	}
	f.at("onTarget").count(c.OnTarget, 0, 1000)
	if c.OnTarget > 0 && c.Kept() == 0 {
		f.at("onTarget").wrong("only kept connections can be placed: set connections")
	}
	if c.Method != "" && !httpguts.ValidHeaderFieldName(c.Method) {
		f.at("method").wrong("%q is not an HTTP method", c.Method)
	}
	checkPath(f.at("path"), c.Path)
	if c.SlowPath != "" {
		checkPath(f.at("slowPath"), c.SlowPath)
	}
	for i, header := range c.Headers {
		// The header is not quoted, since it may hold a secret.
		name, value, found := strings.Cut(header, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			f.at("headers").wrong(`header %d is not of the form "Name: value"`, i+1)
		}
	}
	for _, status := range c.Accept {
		if !validStatus.MatchString(status) {
			f.at("accept").wrong("%q is not a status such as 204 or 2xx", status)
		}
	}
}

func checkPath(f field, path string) {
	if !strings.HasPrefix(path, "/") || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		f.wrong("a path begins with / and has no spaces")
	}
}

// validateFault checks the fault, and that the rest of the cell gives it what it needs.
func (s Spec) validateFault(spec field) {
	f := spec.at("fault")
	if s.Fault.Kind == "" {
		f.at("kind").wrong("name a fault, such as pod-deletion: `kubectl lab fault` lists them")
		return
	}
	if _, err := faults.Lookup(s.Fault.Kind); err != nil {
		f.at("kind").wrong("%v", err)
		return
	}
	if _, err := faults.Complete(s.Fault); err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			settingIn(f, problem).wrong("%s", problem)
		}
		return
	}
	needs := s.Fault.Needs()
	switch {
	case needs.Dependency && s.Server != nil && s.Server.Redis == nil:
		spec.at("server.redis").wrong("%s hits the dependency, and the server has none: add redis: {}", s.Fault.Kind)
	case needs.Dependency && s.Workload != nil && s.Workload.Dependency == "":
		spec.at("workload.dependency").wrong("%s hits a dependency: name its Service here, or with --dependency", s.Fault.Kind)
	case needs.BuiltIn && s.Workload != nil:
		f.at("kind").wrong("%s makes the server's own health check fail, which only the built-in server can be told to do: try app-stall", s.Fault.Kind)
	case s.Traits().ScalesIn() && s.Server != nil && max(s.Fault.To, 1) >= s.Server.Replicas:
		spec.at("server.replicas").wrong("there is no scale-in from %d to %d: start from more", s.Server.Replicas, max(s.Fault.To, 1))
	}
	if needs.Kept && s.Clients.Kept() == 0 {
		spec.at("clients.connections").wrong("%s is about kept connections, and these clients keep none: set 1 or more", s.Fault.Kind)
	}
}

// faultKeys maps the names that package faults uses for settings to their keys in a cell.
var faultKeys = map[string]string{
	"duration": "duration", "flap": "flaps", "of": "of", "lead": "lead", "delay": "delay",
	"cpu-quota": "cpuQuota", "cpu-period": "cpuPeriod", "quiet": "quiet", "retries": "retries",
	"middlebox": "middlebox", "serves": "serves", "to": "to", "busy-proxy": "busyProxy",
	"load": "loads", "max-replicas": "maxReplicas", "resource": "resource", "utilization": "utilization", "stabilization": "stabilization",
}

// settingIn finds the field that a complaint from package faults is about.
func settingIn(fault field, problem string) field {
	words := strings.Fields(strings.ReplaceAll(problem, ":", " "))
	name := words[0]
	if i := slices.Index(words, "setting"); i >= 0 && i+1 < len(words) {
		name = words[i+1]
	} else if strings.Contains(problem, "cannot be of") {
		name = "of"
	}
	if key, ok := faultKeys[name]; ok {
		return fault.at(key)
	}
	return fault
}
