// Package clock reads CLOCK_MONOTONIC, the one clock of every record.
package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now returns the current stamp, in milliseconds.
func Now() float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return Millis(time.Duration(now.Nano()))
}

// Millis converts a duration to milliseconds, in whole microseconds to keep lines short.
func Millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Until returns the time left until a stamp.
func Until(stamp float64) time.Duration {
	return time.Duration((stamp - Now()) * float64(time.Millisecond))
}
