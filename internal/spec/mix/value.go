package mix

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Kind says where a value comes from.
type Kind string

// The kinds of value, with the fields that each reads.
const (
	UUID    Kind = "uuid"
	Integer Kind = "integer" // from Min up to, and without, Max
	Letters Kind = "letters" // Max of those in Alphabet

	// The time of sending, moved by Months and Offset.
	UnixTime Kind = "unix-time"
	ISOTime  Kind = "iso-time"
	HTTPTime Kind = "http-time"

	FromBody   Kind = "from-body"   // what Path leads to in the login's JSON, or with none the whole body
	FromHeader Kind = "from-header" // the header of the login's answer that Path names
)

// Value is what fills a blank.
type Value struct {
	Kind Kind `json:"kind"`
	// Key, if it is set, gives the blanks of one request that share it the same value.
	Key string `json:"key,omitempty"`
	// Escape percent-encodes it.
	Escape bool `json:"escape,omitempty"`

	Min      int64         `json:"min,omitempty"`
	Max      int64         `json:"max,omitempty"`
	Alphabet string        `json:"alphabet,omitempty"`
	Months   int           `json:"months,omitempty"`
	Offset   time.Duration `json:"offset,omitempty"`
	Path     []string      `json:"path,omitempty"`
}

// FromLogin reports whether the login's answer supplies the value.
func (v *Value) FromLogin() bool { return v.Kind == FromBody || v.Kind == FromHeader }

// draw takes no seed: a repeat of a record would write the same keys into the same database.
func (v *Value) draw() string {
	switch v.Kind {
	case UUID:
		return uuid.NewString()
	case Integer:
		return strconv.FormatInt(v.Min+int64(rand.Uint64N(uint64(v.Max-v.Min))), 10)
	case Letters:
		letters := make([]byte, v.Max)
		for i := range letters {
			letters[i] = v.Alphabet[rand.IntN(len(v.Alphabet))]
		}
		return string(letters)
	}
	at := time.Now().UTC().AddDate(0, v.Months, 0).Add(v.Offset)
	switch v.Kind {
	case ISOTime:
		return at.Format("2006-01-02T15:04:05.000Z")
	case HTTPTime:
		return at.Format(http.TimeFormat)
	}
	return strconv.FormatInt(at.Unix(), 10)
}
