package reference

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/record/scan"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// schema validates a part of a reference record against the Go type that holds it:
//
//   - a field must be present unless its tag says omitzero;
//   - a required pointer may be null;
//   - enum:"a|b" lists a string's values;
//   - of:"a|b" confines a field to objects whose "kind" or "type" is one of those;
//   - refuse:"" marks a key that we know to matter and cannot honour;
//   - any other key is dropped.
type schema struct {
	// bareAmounts is true for format /1, where an amount is a number with no unit.
	bareAmounts bool
}

type (
	// count is a whole number from zero up.
	count int
	// quantity is a time with a unit. Validation reduces it to seconds.
	quantity float64
	// extent is a quantity that may be "infinite".
	extent float64
	// amount is a quantity, or in format /1 bare seconds.
	amount float64
	// microAmount is a quantity, or in format /1 bare microseconds.
	microAmount float64
	// phase is a stage of shutdown and its time, as a list of two.
	phase struct {
		Stage string   `json:"stage" enum:"fail readiness|stop intake|drain|close transports|stop the poller|tear down dependencies|close the health server|flush the output"`
		Time  quantity `json:"time"`
	}
)

// forever is the value of an infinite extent, in seconds: 100 years.
const forever = 100 * 31556952

func (q quantity) duration() cell.Duration {
	return cell.Seconds(max(-forever, min(forever, q))).Duration()
}

// timeUnits gives each unit in seconds.
var timeUnits = map[string]*big.Rat{
	"ns": big.NewRat(1, 1e9), "us": big.NewRat(1, 1e6), "ms": big.NewRat(1, 1e3), "s": big.NewRat(1, 1),
	"min": big.NewRat(60, 1), "h": big.NewRat(3600, 1), "d": big.NewRat(86400, 1),
	"wk": big.NewRat(604800, 1), "mo": big.NewRat(2629746, 1), "yr": big.NewRat(31556952, 1),
}

func (s schema) decode(text []byte, path string, into any) error {
	var generic any
	if err := scan.Decode(text, &generic); err != nil {
		return err
	}
	clean, err := s.check(generic, reflect.TypeOf(into).Elem(), "", path)
	if err != nil {
		return err
	}
	if text, err = json.Marshal(clean); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return json.Unmarshal(text, into)
}

func mustBe(path, what string, got any) error {
	text, _ := json.Marshal(got) // it was decoded from JSON
	return fmt.Errorf("%s must be %s, not %.60s", path, what, text)
}

// check returns v without its unknown keys, and with times in seconds.
func (s schema) check(v any, t reflect.Type, enum, path string) (any, error) {
	number, isNumber := v.(float64)
	switch t {
	case reflect.TypeFor[amount](), reflect.TypeFor[microAmount]():
		switch {
		case !s.bareAmounts:
			return checkQuantity(v, false, path)
		case !isNumber:
			return nil, mustBe(path, "a bare number in format /1", v)
		case t == reflect.TypeFor[microAmount]():
			return number / 1e6, nil
		}
		return v, nil
	case reflect.TypeFor[quantity](), reflect.TypeFor[extent]():
		return checkQuantity(v, t == reflect.TypeFor[extent](), path)
	case reflect.TypeFor[count]():
		if number < 0 {
			return nil, mustBe(path, "zero or more", v)
		}
	case reflect.TypeFor[phase]():
		pair, _ := v.([]any)
		if len(pair) != 2 {
			return nil, mustBe(path, "a list of a stage and a time", v)
		}
		v = map[string]any{"stage": pair[0], "time": pair[1]}
	}

	var fits bool
	switch t.Kind() {
	case reflect.Interface:
		fits = true
	case reflect.Pointer:
		if v == nil {
			return nil, nil
		}
		return s.check(v, t.Elem(), enum, path)
	case reflect.Bool:
		_, fits = v.(bool)
	case reflect.Float64:
		fits = isNumber
	case reflect.Int:
		fits = isNumber && number == math.Trunc(number) && math.Abs(number) <= 1<<53
	case reflect.String:
		var text string
		if text, fits = v.(string); enum != "" && !listed(enum, text) {
			return nil, mustBe(path, "one of "+strings.ReplaceAll(enum, "|", ", "), v)
		}
	case reflect.Slice:
		if items, ok := v.([]any); ok {
			return items, s.checkItems(items, t.Elem(), path)
		}
	case reflect.Map:
		if object, ok := v.(map[string]any); ok {
			return object, s.checkEntries(object, t.Elem(), path)
		}
	case reflect.Struct:
		if object, ok := v.(map[string]any); ok {
			return s.checkFields(object, t, path)
		}
	}
	if !fits {
		return nil, mustBe(path, scan.DescribeType(t), v)
	}
	return v, nil
}

func listed(list, name string) bool { return slices.Contains(strings.Split(list, "|"), name) }

func (s schema) checkItems(items []any, t reflect.Type, path string) (err error) {
	for i := range items {
		if items[i], err = s.check(items[i], t, "", fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

func (s schema) checkEntries(object map[string]any, t reflect.Type, path string) (err error) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if object[key], err = s.check(object[key], t, "", fmt.Sprintf("%s[%.60q]", path, key)); err != nil {
			return err
		}
	}
	return nil
}

func (s schema) checkFields(object map[string]any, t reflect.Type, path string) (_ any, err error) {
	variant, isKind := object["kind"].(string)
	if !isKind {
		variant, _ = object["type"].(string)
	}
	clean := map[string]any{}
	for field := range t.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		v, present := object[key]
		_, refused := field.Tag.Lookup("refuse")
		fieldType, optional := field.Type, option == "omitzero"
		if optional && fieldType.Kind() == reflect.Pointer {
			fieldType = fieldType.Elem()
		}
		switch of := field.Tag.Get("of"); {
		case refused && present:
			return nil, fmt.Errorf("%s has the key %q, from a later version of the reference: it changes the verdict, and this judge does not know its rules", path, key)
		case refused, of != "" && !listed(of, variant), optional && !present:
		case !present:
			return nil, fmt.Errorf("%s lacks the key %q", path, key)
		default:
			if clean[key], err = s.check(v, fieldType, field.Tag.Get("enum"), path+"."+key); err != nil {
				return nil, err
			}
		}
	}
	return clean, nil
}

// checkQuantity converts a time to seconds. It scales the shortest decimal form
// of the value exactly and rounds once, so 100 ms is the same float as 0.1 s.
func checkQuantity(v any, mayBeInfinite bool, path string) (float64, error) {
	object, _ := v.(map[string]any)
	unit, hasUnit := object["unit"].(string)
	number, isNumber := object["value"].(float64)
	infinite := mayBeInfinite && object["value"] == "infinite"
	if len(object) != 2 || !hasUnit || !isNumber && !infinite {
		return 0, mustBe(path, `a time, such as {"value":2,"unit":"s"}`, v)
	}
	switch {
	case unit == "jiffy" && !strings.HasPrefix(path, "cell.prediction"):
		return 0, nil // legal but of no known length, and outside the prediction no verdict rests on it
	case timeUnits[unit] == nil:
		return 0, mustBe(path+".unit", "one of ns, us, ms, s, min, h, d, wk, mo, yr", unit)
	case infinite:
		return forever, nil
	}
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(number, 'e', -1, 64))
	seconds, _ := exact.Mul(exact, timeUnits[unit]).Float64()
	if math.IsInf(seconds, 0) {
		return 0, mustBe(path, "a time that can be counted in seconds", v)
	}
	return seconds, nil
}
