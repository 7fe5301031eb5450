package record_test

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-lab/kubectl-lab/internal/record"
	"github.com/kubectl-lab/kubectl-lab/internal/record/recordtest"
	sample "github.com/kubectl-lab/kubectl-lab/internal/record/sampletest"
)

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	want := recordtest.Decode(t, kept(ours))
	got := recordtest.Decode(t, recordtest.Encode(t, record.Format, want.Header, want.Runs...))
	for _, run := range got.Runs {
		run.Gaps = nil // the sample's line of an unknown kind was not copied
	}
	if diff := sameRecord(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestARecordIsNeverOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "shop.jsonl")
	sample.Create(t, path, sample.Header("first"))
	if _, err := record.Create(path, *sample.Header("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want ErrExist", err)
	}
}

func TestSecretsPlantedInACellReachNoRecord(t *testing.T) {
	header := sample.Header("shop")
	clients := &header.Cell.Spec.Clients
	clients.Headers = []string{"Authorization: Bearer planted", "Cookie:planted", "planted", "Bearer planted:planted", "X-Empty:"}
	clients.Body, clients.Path, clients.SlowPath = `{"password":"planted"}`, "/cart?key=planted", "/slow#planted"
	headers := slices.Clone(clients.Headers)

	data := recordtest.Encode(t, record.Format, header, sample.Run(0, 1))
	if bytes.Contains(data, []byte("planted")) || !bytes.Contains(data, []byte(`"Authorization: redacted-`)) || !bytes.Contains(data, []byte(`"/cart?redacted-`)) {
		t.Errorf("the record begins %.2000s", data)
	}
	if !slices.Equal(clients.Headers, headers) {
		t.Errorf("the caller's headers became %q", clients.Headers)
	}
	stored := recordtest.Decode(t, data).Header.Cell
	if names := record.Redacted(stored); len(names) != 7 {
		t.Errorf("only %q are marked as redacted", names)
	}
	if diff := cmp.Diff(stored, record.Redact(stored)); diff != "" {
		t.Errorf("a digest was digested again:\n%s", diff)
	}
}
