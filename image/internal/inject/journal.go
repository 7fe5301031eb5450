package inject

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/image/internal/container"
	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
)

// entry is all that an agent needs to undo a fault that it did not apply.
type entry struct {
	// Token names the entry's file and the fault's nftables tables. The agent
	// makes it up, so no text of an order gets into a path or the kernel.
	Token string         `json:"-"`
	Fault wire.NodeFault `json:"fault"`
	Undos []undo         `json:"undos"`
}

// undo is the former state of one target.
type undo struct {
	Container container.Container `json:"container,omitzero"`
	// Netns is the inode of the pod's network namespace.
	Netns uint64 `json:"netns,omitempty"`
	// Setting is the CPU limit or the sysctl, as the kernel printed it.
	Setting string `json:"setting,omitempty"`
	// Stopped are the processes that somebody else had stopped.
	Stopped []container.Process `json:"stopped,omitempty"`
	// QueueLengths has the txqueuelen of each link that may get a qdisc.
	QueueLengths map[string]int `json:"queueLengths,omitempty"`
}

// journal is a folder with a file for each fault that is not yet undone. It must
// outlive the agent but not the kernel's state, so it needs no fsync.
type journal struct{ dir string }

const (
	entrySuffix = ".json"
	draftSuffix = ".draft"
)

func (j journal) path(token string) string { return filepath.Join(j.dir, token+entrySuffix) }

func (j journal) store(e entry) error {
	draft := filepath.Join(j.dir, e.Token+draftSuffix)
	encoded, err := json.Marshal(e)
	if err == nil {
		err = os.WriteFile(draft, encoded, 0o600)
	}
	if err == nil {
		err = os.Rename(draft, j.path(e.Token))
	}
	if err != nil {
		return fmt.Errorf("store the undo, without which no fault is applied: %w", err)
	}
	return nil
}

func (j journal) remove(token string) error {
	if err := os.Remove(j.path(token)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// load returns the entries. One that it cannot use stays where it is, and holds up no other.
func (j journal) load() ([]entry, error) {
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the journal of faults: %w", err)
	}
	files, err := os.ReadDir(j.dir)
	if err != nil {
		return nil, fmt.Errorf("read the journal of faults: %w", err)
	}
	var entries []entry
	for _, file := range files {
		if strings.HasSuffix(file.Name(), draftSuffix) {
			_ = os.Remove(filepath.Join(j.dir, file.Name())) // its fault never began
		}
		token, isEntry := strings.CutSuffix(file.Name(), entrySuffix)
		if !isEntry {
			continue
		}
		e, err := j.read(token)
		if err != nil {
			slog.Error("cannot undo an entry of the journal: restart the node to be sure that it is whole", "file", j.path(token), "error", err)
			continue
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (j journal) read(token string) (entry, error) {
	e := entry{Token: token}
	encoded, err := os.ReadFile(j.path(token))
	if err != nil {
		return e, err
	}
	if err := json.Unmarshal(encoded, &e); err != nil {
		return e, err
	}
	if _, known := ops[e.Fault.Op]; !known {
		return e, fmt.Errorf("this agent does not know the fault %q", e.Fault.Op)
	}
	return e, nil
}
