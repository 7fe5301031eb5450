// Package words writes numbers, counts and lengths of time for people.
package words

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Decimal writes x with at most four decimals and with commas for thousands.
func Decimal(x float64) string {
	text := Trimmed(x, 4)
	if text == "-0" {
		return "0"
	}
	whole, _, _ := strings.Cut(text, ".")
	for end := len(whole) - 3; end > 0 && text[end-1] != '-'; end -= 3 {
		text = text[:end] + "," + text[end:]
	}
	return text
}

// Plural writes a count with its noun, as in "1 run" and "1,200 requests".
func Plural[N int | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Decimal(float64(n)) + " " + noun + "s"
}

// Sentence gives a clause its capital and its full stop.
func Sentence(clause string) string {
	if clause == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(clause)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(clause[size:], ".") + "."
}

// Duration writes a length of time to about three digits, such as "611 ms" or "5.02 s".
func Duration(ms float64) string {
	switch size := math.Abs(ms); {
	case size < 0.005:
		return "0 ms"
	case size < 1:
		return Trimmed(ms, 2) + " ms"
	case size < 10:
		return Trimmed(ms, 1) + " ms"
	case size < 999.5:
		return Trimmed(ms, 0) + " ms"
	case size < 10_000:
		return Trimmed(ms/1000, 2) + " s"
	}
	return Trimmed(ms/1000, 1) + " s"
}

// Trimmed writes x with at most so many decimals.
func Trimmed(x float64, decimals int) string {
	text := strconv.FormatFloat(x, 'f', decimals, 64)
	if decimals == 0 {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
