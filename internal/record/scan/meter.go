package scan

import (
	"fmt"
	"io"
	"sync/atomic"
)

// Meter holds data to the limits on its unpacked size. The zero value is ready.
type Meter struct {
	packed, unpacked atomic.Int64
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Credit counts packed bytes.
func (m *Meter) Credit(n int64) { m.packed.Add(n) }

// Packed counts what is read of the input as packed bytes.
func (m *Meter) Packed(input io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := input.Read(p)
		m.Credit(int64(n))
		return n, err
	})
}

// Unpacked counts what is read of the input as unpacked bytes, and fails past a limit.
func (m *Meter) Unpacked(input io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := input.Read(p)
		if m.unpacked.Add(int64(n)); m.Err() != nil {
			return 0, m.Err()
		}
		return n, err
	})
}

// Err says which limit has been passed, if any.
func (m *Meter) Err() error {
	switch size, packed := m.unpacked.Load(), m.packed.Load(); {
	case size > MaxBytes:
		return fmt.Errorf("the data is larger than the limit of %d GiB", MaxBytes>>30)
	case packed > 0 && size > freeExpansion && size > maxExpansion*packed:
		return fmt.Errorf("the compressed data grows more than %d times, like a compression bomb: if you trust it, unpack it first", maxExpansion)
	}
	return nil
}
