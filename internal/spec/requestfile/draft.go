package requestfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kubectl-lab/kubectl-lab/internal/text/safetext"
	"github.com/kubectl-lab/kubectl-lab/internal/text/words"
)

// reading is what a format's reader found.
type reading struct {
	drafts    []*draft
	variables map[string][]source // each one's definitions, in the order of the file
	notes     []string
}

// draft is a request as its file has it.
type draft struct {
	place
	// id is how references to its answer name it.
	id           string
	name, method string
	url          source
	headers      []field
	body         []source
	contains     source
	accept       []string
	weight       int // zero if the file gives none
	slow, login  bool

	// leftOut is why it is not sent. If it is optional, the user can have it sent all the same.
	leftOut  string
	optional bool
	// shownAs stands for its name in a note.
	shownAs string
}

// source is a piece of text. Only a template's {{references}} are looked up.
type source struct {
	place
	text     string
	template bool
}

type field struct {
	name  string
	value source
}

func (d *draft) header(name string) (value string, found bool) {
	for _, f := range d.headers {
		if strings.EqualFold(f.name, name) {
			return f.value.text, true
		}
	}
	return "", false
}

func (d *draft) addHeader(name, value string) {
	d.headers = append(d.headers, field{name, source{place: d.place, text: value}})
}

const longestName = 80

var (
	origin = regexp.MustCompile(`^([a-zA-Z]+://)?[^/]*`)
	// plainSegment is a word, a version or a reference. Anything else in a path may be an ID or a token.
	plainSegment = regexp.MustCompile(`^(([A-Z]?[a-z]{1,20}([._-]{1,2}[A-Z]?[a-z]{1,20}|[A-Z][a-z]{1,20}){0,4}[0-9]?)?|[._$-][a-z_-]{1,20}|v[0-9][a-z0-9.]{0,7}|\{\{?[^{}]*\}\}?)$`)
)

// nameOf names a request that has no name. Names reach records, so it leaves out the host, the query and whatever may be a token.
func nameOf(method, url string) string {
	url, _, _ = strings.Cut(url, "?")
	url, _, _ = strings.Cut(url, "#")
	segments := strings.Split(strings.TrimPrefix(origin.ReplaceAllString(url, ""), "/"), "/")
	for i, segment := range segments {
		segment, _, _ = strings.Cut(segment, ";")
		if segments[i] = segment; !plainSegment.MatchString(segment) || len(segment) == 1 && unicode.IsDigit(rune(segment[0])) {
			segments[i] = "{id}"
		}
	}
	return method + " /" + strings.Join(segments, "/")
}

func tidyName(name string) string { return safetext.Short(name, longestName) }

// notesOn gives one sentence for each reason for which drafts are left out.
func notesOn(drafts []*draft) (notes []string) {
	var reasons []string
	counts, names := map[string]int{}, map[string][]string{}
	for _, d := range drafts {
		if d.leftOut == "" {
			continue
		}
		if counts[d.leftOut] == 0 {
			reasons = append(reasons, d.leftOut)
		}
		counts[d.leftOut]++
		if shown := tidyName(d.shownAs); shown != "" && len(names[d.leftOut]) <= mostNamed && !slices.Contains(names[d.leftOut], shown) {
			names[d.leftOut] = append(names[d.leftOut], shown)
		}
	}
	for _, reason := range reasons {
		which := ""
		if len(names[reason]) > 0 {
			which = " (" + someOf(names[reason]) + ")"
		}
		notes = append(notes, fmt.Sprintf("Left out %s%s: %s.", words.Plural(counts[reason], "request"), which, reason))
	}
	return notes
}

const mostNamed = 5

func someOf(names []string) string {
	if len(names) > mostNamed {
		return strings.Join(names[:mostNamed], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}
