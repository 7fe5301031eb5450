package checkup

import (
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// What a check leaves in its folder, beside the records.
const (
	FixFolder  = "fix"
	ReportName = "report.html"
)

// A patch can quote a hook's command, which a record must not hold. So the patches, and what
// their trials showed, are in a file beside the records. No verdict depends on it.
const (
	savedName   = "changes.yaml"
	savedFormat = "kubectl-lab.changes/1"
	savedLimit  = 16 << 20
)

// Proof is what the failed disruptions gave when they were run again with the proven changes.
type Proof struct {
	Requests int `json:"requests"`
	Failures int `json:"failures"`
	// Accepted are among Failures.
	Accepted int `json:"accepted,omitempty"`
	// Safe says that every one of those disruptions passed.
	Safe bool `json:"safe"`
	// Notes tell of the changes that were tried and dropped, and of what cut the search short.
	Notes []string `json:"notes,omitempty"`
}

type saved struct {
	Format  string   `json:"format"`
	ID      string   `json:"id"`
	Changes []Change `json:"changes"`
	Proof   *Proof   `json:"proof,omitempty"`
}

// Save writes the changes into the folder of the records.
func (c *Checkup) Save(folder string) error {
	text, err := yaml.Marshal(saved{savedFormat, c.ID, c.Changes, c.Proof})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, savedName), text, 0o644)
}

// Restore takes up the changes that were saved beside the records. With none, those that the records call for stay.
func (c *Checkup) Restore() error {
	if len(c.Results) == 0 {
		return nil
	}
	path := filepath.Join(filepath.Dir(c.Results[0].File), savedName)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > savedLimit {
		return nil //nolint:nilerr // the records may be in an archive
	}
	var read saved
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &read)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be read, so the changes have no patches: %w", path, err)
	case read.Format == savedFormat && read.ID == c.ID:
		c.Changes, c.Proof = read.Changes, read.Proof
	}
	return nil
}
