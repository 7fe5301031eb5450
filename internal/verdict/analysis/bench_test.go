package analysis

import (
	"os"
	"testing"
)

// BenchmarkFile is for profiles. hack/bench/judge measures the whole command against its baseline.
func BenchmarkFile(b *testing.B) {
	path := os.Getenv("RECORD")
	if path == "" {
		b.Skip("set RECORD to a file, such as one from hack/bench/big-record")
	}
	for b.Loop() {
		if _, err := File(path, Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
