package requestfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

var (
	directive   = regexp.MustCompile(`^\s*(?:#|//)[#/\s]*@([\w-]+)\s*([=:]?)\s*(.*?)\s*$`)
	validStatus = regexp.MustCompile(`^[1-5](xx|\d\d)$`)

	// settings are the comments that are the lab's own.
	settings = []string{"weight", "accept", "contains", "slow", "login"}
	// editorsOwn are comments that change nothing about what is sent.
	editorsOwn = []string{"no-redirect", "no-log", "no-cookie-jar", "no-auto-encoding", "note", "prompt", "use-os-credentials"}
)

func isSetting(line source) bool {
	match := directive.FindStringSubmatch(line.text)
	return match != nil && slices.Contains(settings, strings.ToLower(match[1]))
}

// readComment applies a comment such as "# @weight 3". A misspelt one is refused, since a check that is not made would pass.
func (r *httpReader) readComment(d *draft, line source) error {
	match := directive.FindStringSubmatch(line.text)
	if match == nil {
		return nil
	}
	word, value := strings.ToLower(match[1]), match[3]
	switch word {
	case "name":
		d.id = value
	case "weight":
		if d.weight, _ = strconv.Atoi(value); d.weight < 1 || d.weight > mostWeight {
			return line.errorf("a weight is a whole number from 1 to %d", mostWeight)
		}
	case "accept":
		statuses := argument.FindAllString(strings.ToLower(value), -1)
		if len(statuses) == 0 || slices.ContainsFunc(statuses, func(s string) bool { return !validStatus.MatchString(s) }) {
			return line.errorf(`list the good statuses, as in "# @accept 201, 409" or "# @accept 2xx"`)
		}
		d.accept = append(d.accept, statuses...)
	case "contains":
		if value == "" || d.contains.text != "" {
			return line.errorf(`give a request one text that its answer must contain, as in "# @contains confirmed"`)
		}
		d.contains = source{line.place, value, true}
	case "slow", "login":
		if value != "" && value != "true" {
			return line.errorf("@%s takes no value", word)
		}
		d.slow, d.login = d.slow || word == "slow", d.login || word == "login"
	default:
		if match[2] == "=" || slices.Contains(editorsOwn, word) { // the first is a variable that is commented out
			return nil
		}
		for _, setting := range settings {
			if levenshtein.ComputeDistance(tidyName(word), setting) <= (len(setting)+1)/3 {
				return line.errorf("the lab has no @%s: did you mean @%s?", word, setting)
			}
		}
		r.note("@%s on line %d has no effect: the lab reads @name, @%s.", tidyName(word), line.line, strings.Join(settings, ", @"))
	}
	return nil
}

// capture matches the statement with which a JetBrains handler keeps a part of its answer.
var capture = regexp.MustCompile(`client\.global\.set\(\s*["']([^"']+)["']\s*,\s*response\.(?:(body[^\s(){};]*)|headers\.valueOf\(\s*["']([\w-]+)["']\s*\))\s*\);?`)

// readScript takes a script from its first line on. Of all that one can do, the lab follows only captures.
func (r *httpReader) readScript(d *draft, first source) {
	_, opening, inline := strings.Cut(first.text, "{%")
	if !inline {
		if strings.HasSuffix(strings.TrimSpace(first.text), ".js") {
			r.scripts = append(r.scripts, strconv.Itoa(first.line))
		}
		return
	}
	code := []string{opening}
	for len(r.rest) > 0 && !strings.Contains(code[len(code)-1], "%}") {
		if line := r.next(); !comment.MatchString(line.text) {
			code = append(code, line.text)
		}
	}
	script := strings.Join(code, "\n")
	for _, match := range capture.FindAllStringSubmatch(script, -1) {
		if match[2] == "" {
			match[2] = "headers." + match[3]
		}
		if d.id == "" || strings.ContainsAny(d.id, " \t{}") {
			d.id = "line-" + strconv.Itoa(d.line)
		}
		r.captured[match[1]] = append(r.captured[match[1]], source{first.place, "{{" + d.id + ".response." + match[2] + "}}", true})
	}
	if strings.Trim(capture.ReplaceAllString(script, ""), " \t\n%}") != "" {
		r.scripts = append(r.scripts, strconv.Itoa(first.line))
	}
}
