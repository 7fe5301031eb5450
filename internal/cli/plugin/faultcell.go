package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/pkg/faults"
)

// bindFault adds the flags of a kind's own settings.
func bindFault(flags *pflag.FlagSet, kind faults.Kind, spec *faults.Spec) {
	grouped(flags, groupFault, func(f *pflag.FlagSet) {
		for _, setting := range kind.Settings {
			value := setting.In(spec)
			if flag := f.VarPF(value, setting.Flag, "", setting.Usage); value.Type() == "bool" {
				flag.NoOptDefVal = "true"
			}
		}
	})
}

// bindCell adds the flags of all but the fault. The workload stands apart until the arguments say whether there is one.
func bindCell(flags *pflag.FlagSet, c *cell.Cell, own *cell.Workload) {
	flags.IntVar(&c.Spec.Runs, "runs", c.Spec.Runs, "how many times to repeat the fault; 6 is the fewest that give a 95% interval")
	flags.Int64Var(&c.Spec.Seed, "seed", 0, "repeat the random phases of an earlier record")
	bindClients(flags, &c.Spec.Clients)
	bindRouting(flags, &c.Spec.Clients)
	bindWorkload(flags, own, &c.Spec.Clients)
	bindServer(flags, c.Spec.Server)
	grouped(flags, groupServer, func(f *pflag.FlagSet) {
		f.StringVar(&c.Spec.Cluster.Mesh, "mesh", "", "put it and the clients into the cluster's Istio mesh: sidecar or ambient")
	})
}

// cellOfCommand makes the cell that a command line asks for. The defaults depend on the
// fault's settings, so those are read first and the other flags are laid over the result.
func cellOfCommand(kind faults.Kind, parsed *pflag.FlagSet, args []string) (cell.Cell, error) {
	spec := faults.Spec{Kind: kind.Name}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	bindFault(flags, kind, &spec)
	if err := replay(parsed, flags); err != nil {
		return cell.Cell{}, err
	}
	if _, err := faults.Complete(spec); err != nil {
		return cell.Cell{}, err
	}

	c, own := cell.ForFault(spec), cell.Workload{}
	flags = pflag.NewFlagSet("", pflag.ContinueOnError)
	bindCell(flags, &c, &own)
	if err := replay(parsed, flags); err != nil {
		return cell.Cell{}, err
	}
	if c.Spec.Clients.DNS && !parsed.Changed("protocol") {
		c.Spec.Clients.Protocol = cell.GRPC
	}
	if len(args) == 0 && own.Via != "" && c.Spec.Traits().HitsSystem() {
		args = []string{""}
	}
	if len(args) == 0 {
		if flag := firstSet(parsed, groupWorkload); flag != "" {
			return cell.Cell{}, fmt.Errorf("--%s is for your own workload: name it, as in \"kubectl lab fault %s deploy/shop\"", flag, kind.Name)
		}
	} else {
		if flag := firstSet(parsed, groupServer); flag != "" {
			return cell.Cell{}, fmt.Errorf("--%s sets up the built-in server, and the lab tests %s as it is: change its manifest, or leave the flag out", flag, cmp.Or(args[0], own.Via))
		}
		useWorkload(&c, own, args[0])
	}
	return c, inFlagTerms(c.Validate())
}

// useWorkload turns a cell of the built-in server into one of the user's workload.
func useWorkload(c *cell.Cell, own cell.Workload, ref string) {
	own.Ref = ref
	implyGRPC(&c.Spec.Clients)
	c.Spec.Server, c.Spec.Workload = nil, &own
	name, _, _ := strings.Cut(path.Base(cmp.Or(ref, own.Via)), ":")
	c.Metadata.Name = name + "-" + c.Spec.Fault.Kind
}

// implyGRPC lets --grpc-method stand for --protocol grpc.
func implyGRPC(clients *cell.Clients) {
	if clients.GRPCMethod != "" && clients.Protocol == cell.HTTP1 {
		clients.Protocol = cell.GRPC
	}
}

// firstSet names a flag of the group that the user gave.
func firstSet(flags *pflag.FlagSet, heading string) (name string) {
	flags.Visit(func(flag *pflag.Flag) {
		if name == "" && groupOf(flag) == heading {
			name = flag.Name
		}
	})
	return name
}

// flagOfField names the flags whose names are not their field's, in lower case with hyphens.
var flagOfField = map[string]string{
	"loads":                    "load",
	"headers":                  "header",
	"includeRequests":          "include-request",
	"excludeRequests":          "exclude-request",
	"cluster.mesh":             "mesh",
	"manifests":                "filename",
	"shutdown.hold":            "shutdown-hold",
	"readinessProbe.period":    "readiness-period",
	"readinessProbe.threshold": "readiness-threshold",
}

// inFlagTerms rewords a cell's mistakes for someone who typed flags.
func inFlagTerms(err error) error {
	mistakes, ok := errors.AsType[cell.Mistakes](err)
	if !ok {
		return err
	}
	var reworded []error
	for _, mistake := range mistakes {
		field, _, _ := strings.Cut(mistake.Path, "[")
		for _, prefix := range []string{"spec.", "server.", "clients.", "workload.", "fault."} {
			field = strings.TrimPrefix(field, prefix)
		}
		if strings.HasPrefix(field, "route.") {
			field = "route"
		}
		name := "--" + cmp.Or(flagOfField[field], strings.ToLower(wordStart.ReplaceAllString(field, "$1-$2")))
		if field == "ref" || field == "metadata.name" {
			name = "TYPE/NAME"
		}
		reworded = append(reworded, fmt.Errorf("%s: %s", name, mistake.Problem))
	}
	return errors.Join(reworded...)
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// manifestsOfCommand reads what -f names. With no TYPE/NAME in args, it adds that of the manifests' one workload,
// unless the entry is enough.
func (e *env) manifestsOfCommand(flags *pflag.FlagSet, args []string, hitsSystem bool) (manifest.Set, []string, error) {
	sources, _ := flags.GetStringArray("filename") // bindWorkload has defined it
	set, err := manifest.Read(sources, e.In)
	if err != nil || len(set) == 0 || len(args) > 0 || flags.Changed("via") && hitsSystem {
		return set, args, err
	}
	ref, err := set.OnlyRef()
	return set, []string{ref}, err
}
