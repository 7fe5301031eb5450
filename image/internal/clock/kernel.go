package clock

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// offset is how far this time namespace's CLOCK_MONOTONIC is ahead of the kernel's own.
var offset = sync.OnceValue(func() time.Duration {
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // absent without time namespaces
	var seconds, nanoseconds time.Duration
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds)
	return seconds*time.Second + nanoseconds
})

// FromKernel converts a reading that a BPF program took, in nanoseconds, to a stamp.
func FromKernel(reading uint64) float64 { return Millis(time.Duration(reading) + offset()) }

// Identity is equal for two processes whose stamps can be compared.
func Identity() (string, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("identify the clock: %w", err)
	}
	return fmt.Sprintf("%s+%s", strings.TrimSpace(string(boot)), offset()), nil
}
