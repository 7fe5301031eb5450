package timeline

import (
	"math"
	"strconv"
)

// Axis divides a span into columns of equal width.
type Axis struct {
	Span
	Columns int
}

// Column is the column that holds t: -1 before the span and Columns after it.
func (a Axis) Column(t float64) int {
	switch {
	case t > a.To:
		return a.Columns
	case t >= a.From && a.Length() > 0:
		column := max(0, min(a.Columns-1, int((t-a.From)/a.Length()*float64(a.Columns))))
		// Rounding must not put a stamp in another column than Cell does.
		if cell := a.Cell(column); t < cell.From {
			return column - 1
		} else if t >= cell.To {
			return column + 1
		}
		return column
	}
	return -1
}

// Cell is the stretch that a column covers. The last one includes the end of the span.
func (a Axis) Cell(column int) Span {
	edge := func(i int) float64 {
		if i == a.Columns {
			return math.Nextafter(a.To, math.Inf(1))
		}
		return a.From + a.Length()*float64(i)/float64(a.Columns)
	}
	return Span{edge(column), edge(column + 1)}
}

// Tick is a round time on an axis.
type Tick struct {
	T     float64
	Label string
}

// Ticks returns at most about n round times within the span, counted from origin.
func (s Span) Ticks(origin float64, n int) []Tick {
	step := RoundUp(s.Length() / float64(max(1, n)))
	unit, name := 1.0, " ms"
	if step >= 100 && math.Max(s.To-origin, origin-s.From) >= 1000 || step >= 1 && s.From-origin >= 1000 {
		unit, name = 1000, " s"
	}
	decimals := max(0, int(math.Ceil(-math.Log10(step/unit)-1e-9)))
	var ticks []Tick
	first := math.Ceil((s.From - origin) / step)
	for i := range n + 2 {
		offset := (first + float64(i)) * step
		if !s.Holds(origin + offset) {
			continue
		}
		label := "0"
		if offset != 0 {
			label = strconv.FormatFloat(offset/unit, 'f', decimals, 64) + name
		}
		ticks = append(ticks, Tick{origin + offset, label})
	}
	return ticks
}

// RoundUp returns the least of 1, 2 and 5 times a power of ten that is not below x.
func RoundUp(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}

// Offset writes the time of t from the origin, exactly enough to order any two events.
func (t *Timeline) Offset(at float64) string {
	text := strconv.FormatFloat(at-t.Origin, 'f', 2, 64) + " ms"
	if at >= t.Origin {
		return "+" + text
	}
	return text
}
