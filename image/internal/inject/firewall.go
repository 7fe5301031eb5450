package inject

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
)

// expiryLag is how long after the deadline the kernel ends a fault that the agent has not.
const expiryLag = 250 * time.Millisecond

// firewall is a harm made of nftables rules, in a table of its own for each IP family.
//
// The rules are staged ahead and match nothing until an element is put into the
// table's set "armed". That is one small commit, so many pods change at one
// instant. The element has a timeout, so the fault ends even if the agent does not run.
type firewall struct {
	plain
	at *site
	// build adds the rules of one family.
	build func(*table)
	// describe turns the counted packets into evidence.
	describe func(counts) evidence

	conn   *nftables.Conn
	tables []*table
}

// counts are packets by the label of the rules that counted them.
type counts map[string]uint64

func tableName(s *site) string { return "kubectl-lab-" + s.token }

func dialNftables(s *site) (conn *nftables.Conn, err error) {
	err = s.ns.Do(func() error {
		conn, err = nftables.New(nftables.AsLasting())
		return err
	})
	return conn, err
}

func (f *firewall) stage() (err error) {
	if f.conn, err = dialNftables(f.at); err != nil {
		return fmt.Errorf("reach nftables: %w", err)
	}
	for _, family := range familiesOf(f.at.fault.Peers) {
		t := newTable(f.conn, tableName(f.at), family, f.at.fault.Peers)
		t.port = f.at.fault.Port
		f.build(t)
		f.tables = append(f.tables, t)
		if err := errors.Join(t.err, f.conn.Flush()); err != nil {
			return fmt.Errorf("the kernel refused the nftables rules, and may lack a module: %w", err)
		}
	}
	return nil
}

func (f *firewall) apply() error {
	for _, t := range f.tables {
		for _, s := range t.switches {
			on := nftables.SetElement{Key: []byte{byte(t.Family)}, Timeout: min(s.lasts, f.at.fault.For.Std()+expiryLag)}
			if err := f.conn.SetAddElements(s.set, []nftables.SetElement{on}); err != nil {
				return err
			}
		}
	}
	return f.conn.Flush()
}

func (f *firewall) lift() error {
	for _, t := range f.tables {
		for _, s := range t.switches {
			f.conn.FlushSet(s.set)
		}
	}
	return f.conn.Flush()
}

func (f *firewall) finish() evidence {
	if f.conn == nil {
		return evidence{words: "no rules were added"}
	}
	defer func() { _ = f.conn.CloseLasting() }()
	counted, err := f.count()
	if err != nil {
		return evidence{words: fmt.Sprintf("the rules' counters could not be read: %v", err)}
	}
	return f.describe(counted)
}

func (f *firewall) count() (counts, error) {
	counted := counts{}
	for _, t := range f.tables {
		for _, chain := range t.chains {
			rules, err := f.conn.GetRules(t.Table, chain)
			if err != nil {
				return nil, err
			}
			for _, rule := range rules {
				label, _ := userdata.GetString(rule.UserData, userdata.TypeComment)
				for _, step := range rule.Exprs {
					if counter, is := step.(*expr.Counter); is {
						counted[label] += counter.Packets
					}
				}
			}
		}
	}
	return counted, nil
}

func deleteTables(s *site) error {
	conn, err := dialNftables(s)
	if err != nil {
		return unlessUnsupported(err)
	}
	defer func() { _ = conn.CloseLasting() }()
	tables, err := conn.ListTables()
	if err != nil {
		return unlessUnsupported(err)
	}
	for _, table := range tables {
		if table.Name == tableName(s) {
			conn.DelTable(table)
		}
	}
	return conn.Flush()
}

// unlessUnsupported knows that a kernel without nftables has no table to delete.
func unlessUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPROTONOSUPPORT) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
