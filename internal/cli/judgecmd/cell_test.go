package judgecmd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cellfile"
)

func (o outcome) cell() cell.Cell {
	o.Helper()
	cells, err := cellfile.Parse("cell.yaml", []byte(o.gives(0).out))
	sample.Must(o, err)
	return cells[0]
}

func TestCellPrintsTheCellThatRan(t *testing.T) {
	header := sample.Header("shop")
	spec := &header.Cell.Spec
	spec.Server.PreStop, spec.Server.Shutdown.Hold, spec.Clients.Rate, spec.Seed, spec.Expect.MaxFailures = 2*cell.Second, 0, 12.5, 1<<60+1, 3
	o := labjudge(t, recordOf(t, header, 7), "cell", "-")
	if diff := cmp.Diff(header.Cell, o.cell()); diff != "" || o.errOut != "" {
		t.Errorf("-ran +printed:\n%s%s", diff, o.errOut)
	}
}

func TestCellNamesTheSecretsToFillIn(t *testing.T) {
	header := sample.Header("shop")
	header.Cell.Spec.Clients.Headers = []string{"Authorization: planted"}
	o := labjudge(t, recordOf(t, header, 0), "cell", "-").gives(0, "# Fill in spec.clients.headers[0] again").complains("spec.clients.headers[0]")
	if strings.Contains(o.out, "planted") {
		t.Errorf("the secret is in\n%s", o.out)
	}
}

func TestCellConvertsTheReferences(t *testing.T) {
	for _, file := range []string{"reference-1.json", "reference-2.json"} {
		c := labjudge(t, nil, "cell", "../../record/testdata/"+file).complains("Converted from systems.kind-cell-record/").cell()
		if spec := c.Spec; c.Metadata.Name != "sample-synthetic-not-measured" || spec.Fault.Kind != "pod-deletion" || spec.Expect.End.Band.Hi != 0.309 || spec.Cluster.Workers != 1 {
			t.Errorf("%s became %+v", file, c)
		}
	}
}
