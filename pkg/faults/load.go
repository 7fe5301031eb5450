package faults

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Load is one step of a load schedule. CPU, Memory and Metric are totals that
// the built-in server's replicas share. What a step leaves out is at rest.
type Load struct {
	CPU    Millicores `json:"cpu,omitempty"`
	Memory Mebibytes  `json:"memory,omitempty"`
	Metric float64    `json:"metric,omitempty"`
	// Rate is requests a second for each client.
	Rate float64 `json:"rate,omitempty"`
	// Duration is how long the step lasts. Zero is the Spec's.
	Duration Duration `json:"duration,omitempty"`
}

// Millicores is an amount of CPU that is written as Kubernetes does: "250m", or "1.5" for cores.
type Millicores int

// Mebibytes is an amount of memory that is written as "64Mi" or "1.5Gi".
type Mebibytes int

func (m Millicores) String() string { return strconv.Itoa(int(m)) + "m" }
func (m Mebibytes) String() string  { return strconv.Itoa(int(m)) + "Mi" }

// MarshalText implements encoding.TextMarshaler.
func (m Millicores) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// MarshalText implements encoding.TextMarshaler.
func (m Mebibytes) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Millicores) UnmarshalText(text []byte) error {
	n, ok := amount(string(text), map[string]float64{"m": 1, "": 1000})
	if !ok {
		return fmt.Errorf("%q is not an amount of CPU: write millicores, such as 250m, or cores, such as 1.5", text)
	}
	*m = Millicores(n)
	return nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mebibytes) UnmarshalText(text []byte) error {
	n, ok := amount(string(text), map[string]float64{"Mi": 1, "Gi": 1024})
	if !ok {
		return fmt.Errorf("%q is not an amount of memory: write it in Mi or Gi, such as 64Mi", text)
	}
	*m = Mebibytes(n)
	return nil
}

// amount reads a plain decimal with one of the units, and rounds up as Kubernetes does.
func amount(text string, units map[string]float64) (int, bool) {
	unit := strings.TrimLeft(text, "0123456789.")
	x, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	const residue = 1e-6
	x = math.Ceil(x*units[unit] - residue)
	return int(x), err == nil && units[unit] > 0 && x <= math.MaxInt32
}

// String writes the step as --load takes it.
func (l Load) String() string {
	var parts []string
	for _, part := range []struct {
		set   bool
		words string
	}{
		{l.CPU != 0, "cpu=" + l.CPU.String()}, {l.Memory != 0, "memory=" + l.Memory.String()},
		{l.Metric != 0, "metric=" + strconv.FormatFloat(l.Metric, 'g', -1, 64)},
		{l.Rate != 0, "rate=" + strconv.FormatFloat(l.Rate, 'g', -1, 64)},
		{l.Duration != 0, "duration=" + l.Duration.String()},
	} {
		if part.set {
			parts = append(parts, part.words)
		}
	}
	if parts == nil {
		return "cpu=0m"
	}
	return strings.Join(parts, ",")
}

func parseLoad(text string) (load Load, err error) {
	for part := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(part), "="); key {
		case "cpu":
			err = load.CPU.UnmarshalText([]byte(value))
		case "memory":
			err = load.Memory.UnmarshalText([]byte(value))
		case "duration":
			err = load.Duration.UnmarshalText([]byte(value))
		case "metric":
			load.Metric, err = parseNumber(value)
		case "rate":
			load.Rate, err = parseNumber(value)
		default:
			err = fmt.Errorf("%q is no part of a load: write cpu, memory, metric, rate or duration, as in cpu=250m,duration=30s", part)
		}
		if err != nil {
			break
		}
	}
	return load, err
}

func parseNumber(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(x) {
		return 0, fmt.Errorf("%q is not a number such as 200", text)
	}
	return x, nil
}

// shortestLoad leaves some seconds in which to measure a load, once the last one's portions have expired.
const shortestLoad = 5 * second

// check bounds each amount, so that a slip of the unit cannot take the machine down.
func (l Load) check() error {
	switch {
	case l.CPU < 0 || l.CPU > 32000:
		return fmt.Errorf("asks for %s of CPU: use up to 32 cores, and write millicores with an m", l.CPU)
	case l.Memory < 0 || l.Memory > 4096:
		return fmt.Errorf("asks for %s of memory: use up to 4Gi", l.Memory)
	case !(l.Metric >= 0 && l.Metric <= 1e12):
		return fmt.Errorf("has a metric of %v: use 0 to 1e12", l.Metric)
	case l.Rate != 0 && !(l.Rate >= 0.1 && l.Rate <= 100000):
		return fmt.Errorf("has a rate of %v: use 0.1 to 100000 requests a second", l.Rate)
	case l.Duration != 0 && (l.Duration < shortestLoad || l.Duration > longest):
		return fmt.Errorf("lasts %s: use %s to 1h", l.Duration, shortestLoad)
	}
	return nil
}

type loadsField struct{ to *[]Load }

func (f loadsField) Type() string { return "load" }
func (f loadsField) isSet() bool  { return len(*f.to) > 0 }

func (f loadsField) String() string {
	texts := make([]string, len(*f.to))
	for i, load := range *f.to {
		texts[i] = load.String()
	}
	return strings.Join(texts, ";")
}

// Set adds to the schedule, so that the flag can be repeated.
func (f loadsField) Set(text string) error {
	for one := range strings.SplitSeq(text, ";") {
		load, err := parseLoad(one)
		if err != nil {
			return err
		}
		*f.to = append(*f.to, load)
	}
	return nil
}

func (f loadsField) check() error {
	if len(*f.to) > 100 {
		return errors.New("has over 100 steps: use fewer")
	}
	for i, load := range *f.to {
		if err := load.check(); err != nil {
			return fmt.Errorf("%d %w", i+1, err)
		}
	}
	return nil
}
