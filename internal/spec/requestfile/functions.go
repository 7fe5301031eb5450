package requestfile

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
)

const (
	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	letters   = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

	mostLetters = 4096
)

var (
	alphabets = map[string]string{"$random.alphabetic": letters, "$random.alphanumeric": letters + digits, "$random.hexadecimal": digits + "abcdef"}
	timeKinds = map[string]mix.Kind{"iso8601": mix.ISOTime, "rfc1123": mix.HTTPTime}
	monthsIn  = map[string]int{"y": 12, "M": 1}
	timeUnits = map[string]time.Duration{
		"w": 7 * 24 * time.Hour, "d": 24 * time.Hour, "h": time.Hour, "m": time.Minute, "s": time.Second, "ms": time.Millisecond,
	}
	// VS Code parts arguments with spaces, and JetBrains with brackets and commas.
	argument = regexp.MustCompile(`[^\s(),]+`)
)

// call looks up a reference that begins with $.
func (x *expander) call(at place, text string) mix.Text {
	args := argument.FindAllString(strings.Replace(text, "$env.", "$env ", 1), -1)
	name, args := args[0], args[1:]
	value, usage := new(mix.Value), ""
	switch name {
	case "$env", "$processEnv", "$dotenv":
		if len(args) == 1 {
			return x.env(at, args[0], "set it in the environment")
		}
		usage = "$env.NAME"
	case "$secret":
		if len(args) == 2 {
			return x.secret(at, args[0], args[1])
		}
		usage = "$secret NAME KEY"
	case "$uuid", "$guid", "$random.uuid":
		value.Kind = mix.UUID
	case "$randomInt", "$random.integer":
		if value.Kind = mix.Integer; !readRange(value, args) {
			usage = "$randomInt 1 100"
		}
	case "$random.alphabetic", "$random.alphanumeric", "$random.hexadecimal":
		value.Kind, value.Alphabet = mix.Letters, alphabets[name]
		if value.Max, _ = strconv.ParseInt(strings.Join(args, " "), 10, 64); value.Max < 1 || value.Max > mostLetters {
			usage = name + "(8)"
		} else {
			x.spend(at, int(value.Max))
		}
	case "$random.email":
		return mix.Text{{Blank: &mix.Value{Kind: mix.Letters, Alphabet: lowerCase, Max: 12}}}.Append(mix.Fixed("@example.com")...)
	case "$timestamp":
		if value.Kind = mix.UnixTime; !readOffset(value, args) {
			usage = "$timestamp -1 d"
		}
	case "$isoTimestamp":
		value.Kind = mix.ISOTime
	case "$datetime", "$localDatetime":
		if len(args) > 0 {
			value.Kind = timeKinds[args[0]]
		}
		if value.Kind == "" || !readOffset(value, args[1:]) {
			usage = "$datetime iso8601"
		}
	default:
		x.fail(at.errorf("the lab has no {{%s}}: it has $uuid, $randomInt, $random.alphanumeric(N), $random.email, $timestamp, $isoTimestamp, $datetime, $env.NAME and $secret NAME KEY", tidyName(name)))
		return mix.Fixed(standIn)
	}
	if usage != "" {
		x.fail(at.errorf("the lab cannot read this {{%s}}: write it as in {{%s}}", name, usage))
		return mix.Fixed(standIn)
	}
	return mix.Text{{Blank: value}}
}

func readRange(value *mix.Value, args []string) bool {
	if len(args) != 2 {
		value.Max = 1000
		return len(args) == 0
	}
	var badMin, badMax error
	value.Min, badMin = strconv.ParseInt(args[0], 10, 64)
	value.Max, badMax = strconv.ParseInt(args[1], 10, 64)
	return badMin == nil && badMax == nil && value.Min < value.Max
}

func readOffset(value *mix.Value, args []string) bool {
	if len(args) != 2 {
		return len(args) == 0
	}
	count, err := strconv.ParseInt(args[0], 10, 32)
	value.Months, value.Offset = int(count)*monthsIn[args[1]], time.Duration(count)*timeUnits[args[1]]
	return err == nil && (monthsIn[args[1]] != 0 || timeUnits[args[1]] != 0)
}

func (x *expander) secret(at place, name, key string) mix.Text {
	if x.Secret == nil {
		return mix.Fixed(standIn)
	}
	value, known := x.secrets[[2]string{name, key}]
	if !known {
		var err error
		if value, err = x.Secret(name, key); err != nil {
			x.fail(at.errorf("%w", err))
			value = standIn
		}
		x.secrets[[2]string{name, key}] = value
	}
	x.spend(at, len(value))
	return mix.Fixed(value)
}
