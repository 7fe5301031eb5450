package suite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/predict"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// Shard is part Index, from 1, of Count. The zero value is the whole. It is a pflag.Value.
type Shard struct{ Index, Count int }

func (s *Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Type implements pflag.Value.
func (*Shard) Type() string { return "I/N" }

// Set implements pflag.Value.
func (s *Shard) Set(text string) error {
	i, n, _ := strings.Cut(text, "/")
	index, badIndex := strconv.Atoi(i)
	count, badCount := strconv.Atoi(n)
	if badIndex != nil || badCount != nil || index < 1 || index > count {
		return errors.New("write I/N with I from 1 to N, such as 2/4")
	}
	*s = Shard{index, count}
	return nil
}

// Of returns the shard's cells. The shards take about the same time, and each needs
// as few kinds of cluster as it can. No cluster's facts go in, so every machine cuts alike.
func (s Shard) Of(cells []cell.Cell) []cell.Cell {
	if s.Count == 0 {
		return cells
	}
	cells = slices.SortedFunc(slices.Values(cells), func(a, b cell.Cell) int {
		x, y := Needs(a), Needs(b)
		return cmp.Or(cmp.Compare(x.Dataplane, y.Dataplane), cmp.Compare(x.Mesh, y.Mesh), cmp.Compare(x.Workers, y.Workers),
			cmp.Compare(x.MinSyncPeriod, y.MinSyncPeriod), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	total := Estimate(cells, predict.Facts{})
	var (
		mine   []cell.Cell
		before time.Duration
	)
	for _, c := range cells {
		// A cell goes to the shard in which its middle falls.
		own := predict.Estimate(c, predict.Facts{})
		if int(float64(before+own/2)/float64(total)*float64(s.Count)) == s.Index-1 {
			mine = append(mine, c)
		}
		before += own
	}
	return mine
}

// Estimate returns about how long the cells take on running clusters.
func Estimate(cells []cell.Cell, facts predict.Facts) time.Duration {
	var total time.Duration
	for _, c := range cells {
		total += predict.Estimate(c, facts)
	}
	return total
}

// Needs returns the cluster that is made for a cell: the default one, as far as the cell allows.
func Needs(c cell.Cell) cell.Cluster {
	want := c.Spec.Cluster
	return cell.Cluster{
		Dataplane: cmp.Or(want.Dataplane, "iptables"), Workers: max(want.Workers, 2),
		Mesh: c.Spec.MeshNeeded(), MinSyncPeriod: cmp.Or(want.MinSyncPeriod, cell.Second),
	}
}

// Group is cells that can share a cluster.
type Group struct {
	Cluster cell.Cluster
	Cells   []cell.Cell
}

// Groups sorts cells by the cluster that they need, and otherwise keeps their order.
func Groups(cells []cell.Cell) []Group {
	var groups []Group
	for _, c := range cells {
		i := slices.IndexFunc(groups, func(g Group) bool { return g.Cluster == Needs(c) })
		if i < 0 {
			i, groups = len(groups), append(groups, Group{Cluster: Needs(c)})
		}
		groups[i].Cells = append(groups[i].Cells, c)
	}
	return groups
}
