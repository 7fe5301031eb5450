package container

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Usage is what a container's cgroup has counted.
type Usage struct {
	CPU    time.Duration
	Memory uint64
}

// Usage reads it, or gives ErrGone.
func (n Node) Usage(c Container) (Usage, error) {
	if n.Cgroups == 2 {
		micros, cpuErr := readCount(filepath.Join(c.Cgroup, "cpu.stat"), "usage_usec ")
		memory, memoryErr := readCount(filepath.Join(c.Cgroup, "memory.current"), "")
		return Usage{time.Duration(micros) * time.Microsecond, memory}, errors.Join(cpuErr, memoryErr)
	}
	nanos, cpuErr := readCount(filepath.Join(n.CgroupOf(c, "cpuacct"), "cpuacct.usage"), "")
	memory, memoryErr := readCount(filepath.Join(n.CgroupOf(c, "memory"), "memory.usage_in_bytes"), "")
	return Usage{time.Duration(nanos), memory}, errors.Join(cpuErr, memoryErr)
}

// MemoryLimit returns the container's limit in bytes, or 0 if it has none.
func (n Node) MemoryLimit(c Container) (uint64, error) {
	file := "memory.limit_in_bytes"
	if n.Cgroups == 2 {
		file = "memory.max"
	}
	limit, err := readCount(filepath.Join(n.CgroupOf(c, "memory"), file), "")
	if limit >= 1<<62 { // version 1 has the greatest count of pages for none
		return 0, err
	}
	return limit, err
}

// CgroupOf returns the container's folder for a controller. In version 1 each has its own hierarchy, of the same shape.
func (n Node) CgroupOf(c Container, controller string) string {
	if n.Cgroups == 2 {
		return c.Cgroup
	}
	return filepath.Join(filepath.Dir(n.Dir), controller, strings.TrimPrefix(c.Cgroup, n.Dir))
}

// readCount reads the number on the first line that begins with key.
func readCount(path, key string) (uint64, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s: %w", filepath.Base(path), ErrGone)
	} else if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(content)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), key); found && value == "max" {
			return math.MaxUint64, nil
		} else if found {
			return strconv.ParseUint(value, 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no %q", path, key)
}
