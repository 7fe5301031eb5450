package plugin

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/yamlfile"
)

// FlagGroup is the annotation that says under which heading a flag's help stands.
const FlagGroup = "kubectl-lab/group"

// The headings of flags, in the order of the help text.
const (
	groupFault    = "Fault"
	groupClients  = "Clients"
	groupWorkload = "Your workload"
	groupServer   = "Built-in server"
)

// grouped adds the flags that bind defines, under one heading.
func grouped(flags *pflag.FlagSet, heading string, bind func(*pflag.FlagSet)) {
	group := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	group.SortFlags = false
	bind(group)
	group.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{FlagGroup: {heading}}
		if flag.Value.Type() == "string" {
			flag.Value = &lastWins{Value: flag.Value}
		}
		flags.AddFlag(flag)
	})
}

func groupOf(flag *pflag.Flag) string {
	if heading := flag.Annotations[FlagGroup]; len(heading) > 0 {
		return heading[0]
	}
	return ""
}

// replay gives the flags that the user set to another set, which is bound to other values.
func replay(parsed, onto *pflag.FlagSet) (err error) {
	parsed.Visit(func(flag *pflag.Flag) {
		target := onto.Lookup(flag.Name)
		if target == nil || err != nil {
			return
		}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			err = target.Value.(pflag.SliceValue).Replace(list.GetSlice())
		} else {
			err = target.Value.Set(flag.Value.String())
		}
	})
	return err
}

func bindClients(flags *pflag.FlagSet, clients *cell.Clients) {
	grouped(flags, groupClients, func(f *pflag.FlagSet) {
		f.StringVar(&clients.Requests, "requests", "", "send the requests of this .http, HAR or OpenAPI 3 file")
		f.StringArrayVar(&clients.IncludeRequests, "include-request", nil, "also send an OpenAPI operation that is no GET, by name or by method; may be repeated")
		f.StringArrayVar(&clients.ExcludeRequests, "exclude-request", nil, "leave out a request of the file, by name or by method; may be repeated")
		f.Float64Var(&clients.Rate, "rate", clients.Rate, "requests a second from each client; there is one client on each node")
		f.StringVar((*string)(&clients.Protocol), "protocol", string(clients.Protocol), cell.ProtocolChoices())
		f.IntVar(&clients.Connections, "connections", clients.Connections, "connections that each client keeps; with 0, http1 connects for each request")
		f.Var(durationFlag{&clients.Timeout}, "timeout", "how long a request may take")
		f.StringVar(&clients.Path, "path", clients.Path, "the path, and query, of each request")
		f.StringVar(&clients.Method, "method", clients.Method, "the HTTP method (default GET)")
		f.StringArrayVarP(&clients.Headers, "header", "H", nil, `a header, as "Name: value", in which {{$env.NAME}} and {{$secret NAME KEY}} are filled in; may be repeated`)
		f.StringVar(&clients.Body, "body", clients.Body, "the body of each request")
		f.StringVar(&clients.BodyFile, "body-file", "", "a file that holds the body of each request")
		f.StringSliceVar(&clients.Accept, "accept", nil, "the HTTP statuses that count as good, such as 200,404 or 2xx (default 2xx,3xx)")
		f.BoolVar(&clients.TLS, "tls", clients.TLS, "connect with TLS; the certificate is not verified")
		optional(f, "session-check", "with h2c, PING a silent session and replace a dead one", &clients.SessionCheck, cell.DefaultSessionCheck())
		f.IntVar(&clients.OnTarget, "on-target", clients.OnTarget, "put this many kept connections on the pod that the fault hits (built-in server only)")
	})
}

// bindRouting adds the flags of clients that pick pods for themselves.
func bindRouting(flags *pflag.FlagSet, clients *cell.Clients) {
	grouped(flags, groupClients, func(f *pflag.FlagSet) {
		f.Var(&routeFlag{to: &clients.Route}, "route", "watch the endpoints and dial the pods, by key: sharded, replicated, or a file with a rule")
		f.IntVar(&clients.Keys, "keys", 0, fmt.Sprintf("with --route or memcached, how many keys there are (default %d)", clients.KeyCount()))
		f.BoolVar(&clients.DNS, "dns", false, "speak gRPC to a headless Service, with dns:/// and round robin")
	})
}

type routeFlag struct {
	to   **cell.Rule
	text string
}

func (f *routeFlag) String() string { return f.text }
func (f *routeFlag) Type() string   { return "rule" }

func (f *routeFlag) Set(text string) error {
	switch f.text = text; text {
	case "sharded":
		*f.to = &cell.Rule{Sharded: []cell.Rule{{}}}
	case "replicated":
		*f.to = &cell.Rule{Replicated: []cell.Rule{{}}}
	default:
		data, err := yamlfile.ReadFile(text)
		if err != nil {
			return fmt.Errorf("write sharded, replicated, or the name of a file: %w", err)
		}
		*f.to, err = cellfile.ParseRule(text, data)
		return err
	}
	return nil
}

func bindWorkload(flags *pflag.FlagSet, w *cell.Workload, clients *cell.Clients) {
	grouped(flags, groupWorkload, func(f *pflag.FlagSet) {
		bindManifests(f, &w.Manifests, "first apply")
		f.StringVar(&w.Port, "port", "", "the Service's port, by number or name; needed only if there are several")
		f.StringVar(&w.Service, "service", "", "the Service that the clients dial; needed only if there are several")
		f.StringVar(&w.Via, "via", "", "the entry that the clients dial, any number of tiers before the workload: ingress/NAME, httproute/NAME or svc/[NAMESPACE/]NAME[:PORT]")
		f.StringVarP(&w.Container, "container", "c", "", "the container that the fault hits (default the one that serves the port)")
		f.StringVar(&w.Dependency, "dependency", "", "the Service that the workload calls, as NAME or NAMESPACE/NAME, for a fault of the dependency")
		f.StringVar(&clients.GRPCMethod, "grpc-method", "", "call this unary or streaming gRPC method, as package.Service/Method")
		f.StringVar(&clients.Body, "data", "", "the request of --grpc-method in JSON, or a WebSocket's first message; the same as --body")
		f.StringVar(&clients.Protoset, "protoset", "", "a descriptor set that has --grpc-method (default the server's reflection)")
		f.StringVar(&clients.SlowPath, "slow-path", "", "a path that answers slowly, for the request that is held open on each dying pod")
		f.Var(durationFlag{&w.Warmup}, "warmup", "send traffic for this long before measuring")
		f.Var(durationFlag{&w.ReadyTimeout}, "ready-timeout", "how long to wait for the pods to be ready (default 5m)")
	})
}

func bindServer(flags *pflag.FlagSet, server *cell.Server) {
	grouped(flags, groupServer, func(f *pflag.FlagSet) {
		f.IntVar(&server.Replicas, "replicas", server.Replicas, "the number of pods")
		f.Var(durationFlag{&server.PreStop}, "pre-stop", "a preStop sleep")
		f.Var(durationFlag{&server.Shutdown.Hold}, "shutdown-hold", "how long it goes on listening after SIGTERM")
		f.Var(durationFlag{&server.Grace}, "grace", "terminationGracePeriodSeconds")
		f.Var(durationFlag{&server.Readiness.Period}, "readiness-period", "the period of the readiness probe")
		f.IntVar(&server.Readiness.Threshold, "readiness-threshold", server.Readiness.Threshold, "the failureThreshold of the readiness probe")
		f.Var(durationFlag{&server.MinReady}, "min-ready", "minReadySeconds")
		f.StringVar(&server.Controller, "controller", "", "what keeps its pods running: "+strings.Join(cell.Controllers, ", ")+" (default the first)")
		f.BoolVar(&server.LameDuck, "lame-duck", server.LameDuck, "while not ready, ask clients to reconnect")
		optional(f, "redis", "give it a Redis dependency that gates its readiness", &server.Redis, cell.DefaultRedis())
	})
}

type durationFlag struct{ to *cell.Duration }

func (f durationFlag) Set(text string) error { return f.to.UnmarshalText([]byte(text)) }
func (f durationFlag) Type() string          { return "duration" }

func (f durationFlag) String() string {
	if *f.to == 0 {
		return "0" // what pflag takes for no default
	}
	return f.to.String()
}

// optional adds a switch for a part of a cell that is nil when it is off.
func optional[T any](flags *pflag.FlagSet, name, usage string, part **T, whenOn T) {
	flags.VarPF(optionalFlag[T]{part, whenOn}, name, "", usage).NoOptDefVal = "true"
}

type optionalFlag[T any] struct {
	part   **T
	whenOn T
}

func (f optionalFlag[T]) String() string   { return strconv.FormatBool(*f.part != nil) }
func (f optionalFlag[T]) Type() string     { return "bool" }
func (f optionalFlag[T]) IsBoolFlag() bool { return true }

func (f optionalFlag[T]) Set(text string) error {
	on, err := strconv.ParseBool(text)
	if *f.part = nil; on {
		*f.part = &f.whenOn
	}
	return err
}
