package mix

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Text is fixed bytes with blanks between them.
type Text []Part

// Part is fixed bytes, or else a blank.
type Part struct {
	Fixed []byte `json:"fixed,omitempty"`
	Blank *Value `json:"blank,omitempty"`
}

// Fixed returns a text with no blank.
func Fixed(s string) Text { return Text{}.Append(Part{Fixed: []byte(s)}) }

// Append adds parts, and joins fixed ones that meet. Like the built-in append, it may change t.
func (t Text) Append(parts ...Part) Text {
	for _, part := range parts {
		switch last := len(t) - 1; {
		case part.Blank != nil:
			t = append(t, part)
		case len(part.Fixed) == 0:
		case last >= 0 && t[last].Blank == nil:
			t[last].Fixed = append(t[last].Fixed, part.Fixed...)
		default:
			t = append(t, Part{Fixed: slices.Clone(part.Fixed)})
		}
	}
	return t
}

// Values returns the text's blanks.
func (t Text) Values() (values []*Value) {
	for _, part := range t {
		if part.Blank != nil {
			values = append(values, part.Blank)
		}
	}
	return values
}

// Filler fills in the texts of one request as it is sent.
type Filler struct {
	// Login has what the login's answer supplied, by each value's Key.
	Login map[string]string
	drawn map[string]string
}

// Fill returns the bytes of a text, which the caller must not change.
func (f *Filler) Fill(t Text) []byte {
	if len(t) == 1 && t[0].Blank == nil {
		return t[0].Fixed
	}
	var filled []byte
	for _, part := range t {
		switch {
		case part.Blank == nil:
			filled = append(filled, part.Fixed...)
		case part.Blank.Escape:
			filled = append(filled, EscapeValue(f.value(part.Blank))...)
		default:
			filled = append(filled, f.value(part.Blank)...)
		}
	}
	return filled
}

func (f *Filler) value(v *Value) string {
	switch {
	case v.FromLogin():
		return f.Login[v.Key]
	case v.Key == "":
		return v.draw()
	case f.drawn == nil:
		f.drawn = map[string]string{}
	}
	if _, drawn := f.drawn[v.Key]; !drawn {
		f.drawn[v.Key] = v.draw()
	}
	return f.drawn[v.Key]
}

// EscapeValue percent-encodes text so that it can stand anywhere in a path or a query.
func EscapeValue(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// EscapeTarget percent-encodes what cannot stand in a request line, and leaves what is encoded already.
func EscapeTarget(target []byte) string {
	var escaped strings.Builder
	escaped.Grow(len(target))
	isHex := func(i int) bool {
		return i < len(target) && strings.IndexByte("0123456789abcdefABCDEF", target[i]) >= 0
	}
	for i, b := range target {
		if b <= ' ' || b >= 0x7f || strings.IndexByte("\"#<>\\^`{|}", b) >= 0 || b == '%' && (!isHex(i+1) || !isHex(i+2)) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
