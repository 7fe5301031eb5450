package plugin

import (
	"github.com/spf13/pflag"

	"github.com/kubectl-lab/kubectl-lab/internal/cluster/manifest"
)

// bindManifests adds -f and -k, which fill one list of sources in the order in which they are given.
// The verb says what the command does with them, as in "check".
func bindManifests(flags *pflag.FlagSet, sources *[]string, verb string) {
	flags.StringArrayVarP(sources, "filename", "f", nil, verb+" these manifests: a file, a folder with all below it, or - for standard input")
	filename := flags.Lookup("filename")
	flags.VarP(kustomizeFlag{filename.Value.(pflag.SliceValue), filename}, "kustomize", "k", verb+" what the kustomization in this folder renders")
}

// kustomizeFlag passes a folder's kustomization to -f, whose list it shares.
type kustomizeFlag struct {
	pflag.SliceValue
	filename *pflag.Flag
}

func (kustomizeFlag) String() string { return "" }
func (kustomizeFlag) Type() string   { return "folder" }

func (f kustomizeFlag) Set(folder string) error {
	file, err := manifest.Kustomization(folder)
	if err != nil {
		return err
	}
	f.filename.Changed = true
	return f.filename.Value.Set(file)
}
