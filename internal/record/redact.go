package record

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

// digestRounds makes guessing a short password from its digest slow. The salt
// is fixed, so that two records show whether they sent the same request.
const digestRounds = 100_000

var digestPattern = regexp.MustCompile(`^redacted-[0-9a-f]{12}$`)

// onlyRefers matches a value that says where a secret is kept, and holds none.
var onlyRefers = regexp.MustCompile(`^((Bearer|Basic|Token) )?\{\{ *(\w+|\$env\.\w+|\$secret [\w./-]+ [\w.-]+) *\}\}$`)

// secret is the private end of a field, after a public prefix.
type secret struct {
	name   string
	field  *string
	prefix int
}

func (s secret) text() string { return (*s.field)[s.prefix:] }

func secrets(clients *cell.Clients) []secret {
	found := []secret{{"spec.clients.body", &clients.Body, 0}}
	for i, header := range clients.Headers {
		name, value, ok := strings.Cut(header, ":")
		prefix := len(header) - len(strings.TrimLeft(value, " \t"))
		if !ok || strings.ContainsAny(name, " \t") { // not a header's name, so it may be the secret
			prefix = 0
		}
		found = append(found, secret{fmt.Sprintf("spec.clients.headers[%d]", i), &clients.Headers[i], prefix})
	}
	for _, path := range []secret{{name: "spec.clients.path", field: &clients.Path}, {name: "spec.clients.slowPath", field: &clients.SlowPath}} {
		if path.prefix = strings.IndexAny(*path.field, "?#") + 1; path.prefix > 0 {
			found = append(found, path)
		}
	}
	return slices.DeleteFunc(found, func(s secret) bool { return s.text() == "" || onlyRefers.MatchString(s.text()) })
}

// Redact returns the cell with a digest in place of each header's value, the
// body and the query of each path.
func Redact(c cell.Cell) cell.Cell {
	c.Spec.Clients.Headers = slices.Clone(c.Spec.Clients.Headers)
	for _, s := range secrets(&c.Spec.Clients) {
		if !digestPattern.MatchString(s.text()) {
			// The error is for key lengths and salts that FIPS mode forbids, which these are not.
			sum, _ := pbkdf2.Key(sha256.New, s.text(), []byte(Format), digestRounds, sha256.Size)
			*s.field = (*s.field)[:s.prefix] + "redacted-" + hex.EncodeToString(sum[:6])
		}
	}
	return c
}

// Redacted names the fields of the cell that hold a digest, and so must be
// filled in before it can run again.
func Redacted(c cell.Cell) []string {
	var names []string
	for _, s := range secrets(&c.Spec.Clients) {
		if digestPattern.MatchString(s.text()) {
			names = append(names, s.name)
		}
	}
	return names
}
