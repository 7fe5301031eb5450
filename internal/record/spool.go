package record

import (
	"fmt"
	"io"
	"os"
)

// spool is a value set aside in a temporary file. Runs cannot be judged before
// their cell is known, and keeping them in memory would cost the whole record.
type spool struct {
	file *os.File
	at   position
}

func (r *Reader) spoolValue(in *scanner) (*spool, error) {
	if _, err := in.need(); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "labjudge-runs-")
	if err != nil {
		return nil, fmt.Errorf(`the record has "runs" before "cell", which needs a temporary file: %w`, err)
	}
	_ = os.Remove(file.Name()) // leaves nothing behind on a crash, where an open file can be removed
	r.cleanups = append(r.cleanups, func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	})
	s := &spool{file, in.position()}
	if err := in.copyValue(file, maxBytes); err != nil {
		return nil, err
	}
	// A space ends a value that has no closing bracket.
	if _, err := file.WriteString(" "); err != nil {
		return nil, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return s, err
}
