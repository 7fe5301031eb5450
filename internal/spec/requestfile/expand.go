package requestfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-lab/kubectl-lab/internal/spec/mix"
)

// reference matches {{name}}, {{%name}} and {{$function arguments}}. Other text in braces is only text.
var reference = regexp.MustCompile(`\{\{ *(%?)(\$[a-zA-Z][^{}\n]*?|[\pL\pN_][^{}\s]*) *\}\}`)

const (
	mostProblems = 10
	// standIn takes the place of a value that is missing, and is good anywhere in a request.
	standIn = "unknown"
	// referenceCost is what a look-up takes from the budget, so that variables that double each other soon use it up.
	referenceCost = 64
)

// expander looks up references. It goes on after a problem, so that one error names every unset variable.
type expander struct {
	Sources
	variables map[string][]source
	drafts    []*draft
	// at is the request that is being expanded, and open the variables that are.
	at   *draft
	open map[string]bool

	budget   int
	secrets  map[[2]string]string
	unset    map[string]bool
	problems []error
}

func newExpander(from Sources, variables map[string][]source, drafts []*draft) *expander {
	return &expander{
		Sources: from, variables: variables, drafts: drafts, at: new(draft), budget: mostSentBytes,
		open: map[string]bool{}, secrets: map[[2]string]string{}, unset: map[string]bool{},
	}
}

func (x *expander) fail(err error) {
	// Once the budget is spent, texts come out empty, and their problems are not the user's.
	if x.budget >= 0 && len(x.problems) < mostProblems && !slices.ContainsFunc(x.problems, func(e error) bool { return e.Error() == err.Error() }) {
		x.problems = append(x.problems, err)
	}
}

func (x *expander) err() error { return errors.Join(x.problems...) }

// spend reports whether the requests are still within their limit.
func (x *expander) spend(at place, size int) bool {
	within := x.budget >= 0
	if x.budget -= size; within && x.budget < 0 {
		x.problems = append(x.problems, at.errorf("the requests come to over %d MiB, which is the limit: send smaller bodies, or fewer", mostSentBytes>>20))
	}
	return x.budget >= 0
}

func (x *expander) expand(s source) (text mix.Text) {
	if !x.spend(s.place, len(s.text)) {
		return nil
	}
	if !s.template {
		return mix.Fixed(s.text)
	}
	at, rest := s.place, s.text
	for {
		match := reference.FindStringSubmatchIndex(rest)
		if match == nil || !x.spend(at, referenceCost) {
			return text.Append(mix.Part{Fixed: []byte(rest)})
		}
		if at.line > 0 {
			at.line += strings.Count(rest[:match[0]], "\n")
		}
		value := x.lookUp(at, rest[match[4]:match[5]])
		if match[3] > match[2] {
			value = escaped(value)
		}
		text, rest = text.Append(mix.Part{Fixed: []byte(rest[:match[0]])}).Append(value...), rest[match[1]:]
	}
}

func escaped(text mix.Text) mix.Text {
	for i, part := range text {
		if text[i].Fixed = []byte(mix.EscapeValue(string(part.Fixed))); part.Blank != nil {
			part.Blank.Escape = true
		}
	}
	return text
}

func (x *expander) lookUp(at place, name string) mix.Text {
	if strings.HasPrefix(name, "$") {
		return x.call(at, name)
	}
	if request, part, found := strings.Cut(name, ".response."); found {
		return x.answer(at, request, part)
	}
	definitions := x.variables[name]
	if len(definitions) == 0 || x.open[name] { // so "@TOKEN = {{TOKEN}}" reads the environment
		return x.env(at, name, "set it in the environment, or define it in an .http file with @"+name+" = VALUE")
	}
	// The definition in force is the last one above the request, or else the first below it.
	above, _ := slices.BinarySearchFunc(definitions, x.at.line, func(s source, line int) int { return s.line - line })
	x.open[name] = true
	defer delete(x.open, name)
	text := x.expand(definitions[max(0, above-1)])
	for i, value := range text.Values() {
		if value.Key == "" { // a variable has one value throughout a request
			value.Key = name + " " + strconv.Itoa(i)
		}
	}
	return text
}

func (x *expander) env(at place, name, remedy string) mix.Text {
	value, set := x.Env(name)
	if set {
		x.spend(at, len(value))
		return mix.Fixed(value)
	}
	if !x.unset[name] {
		x.unset[name] = true
		x.fail(at.errorf("the variable %s is not set: %s", tidyName(name), remedy))
	}
	return mix.Fixed(standIn)
}

var (
	answerPart = regexp.MustCompile(`^(?:headers\.([\w-]+)|body(?:\.\*|(?:\.\$)?((?:\.[\pL\pN_@:-]+|\.?\[\d+\]|\.?\['[^']+'\]|\.?\["[^"]+"\])*)))$`)
	pathStep   = regexp.MustCompile(`'[^']+'|"[^"]+"|[^.\[\]]+`)
)

// answer reads a reference to a part of a request's answer, which makes that request the login.
func (x *expander) answer(at place, request, part string) mix.Text {
	match := answerPart.FindStringSubmatch(part)
	i := slices.IndexFunc(x.drafts, func(d *draft) bool { return d.id == request })
	switch {
	case i < 0:
		x.fail(at.errorf(`no request that is sent is named %s: write "# @name %[1]s" above the login`, tidyName(request)))
	case match == nil:
		x.fail(at.errorf("the lab cannot read that part of an answer: write {{%s.response.body.$.FIELD}} or {{%[1]s.response.headers.NAME}}", tidyName(request)))
	case match[1] != "":
		x.drafts[i].login = true
		return mix.Text{{Blank: &mix.Value{Kind: mix.FromHeader, Key: part, Path: match[1:2]}}}
	default:
		x.drafts[i].login = true
		value := &mix.Value{Kind: mix.FromBody, Key: part}
		for _, step := range pathStep.FindAllString(match[2], -1) {
			value.Path = append(value.Path, strings.Trim(step, `'"`))
		}
		return mix.Text{{Blank: value}}
	}
	return mix.Fixed(standIn)
}

// sourced matches the references that say where their value is kept.
var sourced = regexp.MustCompile(`\{\{ *\$(secret |env\.|processEnv )[^{}\n]*\}\}`)

// fillHeaders looks up {{$secret NAME KEY}} and {{$env.NAME}} in headers that go with no file. The rest of each stays as it is.
func fillHeaders(headers []string, from Sources) ([]string, error) {
	x := newExpander(from, nil, nil)
	filled := slices.Clone(headers)
	for i, f := range headersOf(headers) {
		if !sourced.MatchString(f.value.text) {
			continue
		}
		f.value.template = false
		f.value.text = sourced.ReplaceAllStringFunc(f.value.text, func(one string) string {
			return string(new(mix.Filler).Fill(x.expand(source{f.value.place, one, true})))
		})
		filled[i] = f.name + ": " + string(new(mix.Filler).Fill(x.headerValue(f)))
	}
	return filled, x.err()
}
