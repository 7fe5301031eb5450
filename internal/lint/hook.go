package lint

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// hook is what a manifest shows of a preStop hook's length.
type hook struct {
	// serves is how long it surely leaves the server alone, and least how long it surely takes.
	serves, least time.Duration
	// after is how long it would sleep once it has stopped the server.
	after time.Duration
	// exact says that it takes no longer than least, and does nothing but wait.
	exact bool
	// stops says that it stops the server itself, as soon as serves is over.
	stops bool
	// broken says why it fails at once, if it does.
	broken string
}

// known reports whether the server is surely told to stop when serves is over.
func (h hook) known() bool { return h.exact || h.stops }

// String is the hook's length for arithmetic.
func (h hook) String() string {
	if h.exact {
		return secs(h.least)
	}
	return "at least " + secs(h.least)
}

var (
	shells = []string{"sh", "bash", "ash", "dash", "zsh"}
	// sequence separates commands that run one after the other.
	sequence = regexp.MustCompile(`;|&&|\n`)
	// redirect matches what sends a command's output elsewhere.
	redirect = regexp.MustCompile(`\s*\d?>>?\s*&?[\w/.-]+`)
	// branching matches a command after which it is not plain what runs, or that runs beside the rest.
	branching = regexp.MustCompile("^(if|while|until|for|case|function|exit|trap)\\b|[&(){}`]|\\|\\||<<|\\\\$")
	sleeping  = regexp.MustCompile(`^(?:exec\s+)?(?:/usr)?(?:/bin/)?sleep\s+["']?(\d+(?:\.\d+)?)([smh]?)["']?(?:\s+#.*)?$`)
	// instant matches commands that take no time and leave the server alone.
	instant = regexp.MustCompile(`^(#|$|(/usr)?(/bin/)?(echo|printf|date|true|:|set|touch|rm)(\s[^|]*)?$)`)
	// stopping matches commands that tell a server to close its port now.
	stopping = regexp.MustCompile(`^(exec\s+)?(\S*/)?((nginx|openresty)\s(.*\s)?-s\s+(quit|stop)\b|(apache2?ctl|httpd)\s.*\b(graceful-)?stop\b|` +
		`(kill|pkill|killall)\s+((-s\s+|-)((SIG)?(TERM|QUIT|INT)|15|3|2)\s+)?[^-\s])`)
)

func hookOf(c container) hook {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return hook{exact: true}
	}
	handler := c.Lifecycle.PreStop
	if handler.Sleep != nil {
		length := wholeSeconds(handler.Sleep.Seconds)
		return hook{serves: length, least: length, exact: true}
	}
	if handler.Exec == nil || len(handler.Exec.Command) == 0 {
		return hook{}
	}
	command := handler.Exec.Command
	flag := slices.IndexFunc(command, func(word string) bool { return strings.HasPrefix(word, "-") && strings.HasSuffix(word, "c") })
	switch inShell := slices.Contains(shells, path.Base(command[0])) && flag > 0 && flag+1 < len(command); {
	case inShell && path.Base(command[flag+1]) == "sleep":
		return hook{exact: true, broken: "the shell runs only the word after -c, so sleep gets no length"}
	case inShell:
		return readScript(command[flag+1])
	case strings.HasPrefix(path.Base(command[0]), "sleep "):
		return hook{exact: true, broken: "no shell splits its command, and no program has that name"}
	case slices.ContainsFunc(command, sequence.MatchString):
		return hook{} // no shell reads these
	}
	return readScript(strings.Join(command, " "))
}

// SleepOf returns how long a container's preStop hook plainly sleeps in all, and how much of that comes before anything else.
func SleepOf(c *corev1.Container) (all, first time.Duration) {
	h := hookOf(container{Container: c})
	return min(h.least+h.after, longest), h.serves
}

// readScript adds up the sleeps of a script, as far as its commands plainly run in turn.
func readScript(script string) hook {
	h, stopped := hook{exact: true}, false
	for _, command := range sequence.Split(script, -1) {
		command = strings.TrimSpace(redirect.ReplaceAllString(command, ""))
		switch match := sleeping.FindStringSubmatch(command); {
		case match != nil:
			count, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
			count *= map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]
			if length := time.Duration(min(count, 1e8) * float64(time.Second)); stopped {
				h.after = min(h.after+length, longest) // the hook ends with its container, so this is not sure
			} else if h.least = min(h.least+length, longest); h.exact {
				h.serves = h.least
			}
			if strings.HasPrefix(command, "exec") {
				return h
			}
		case strings.HasPrefix(command, "#"):
		case stopping.MatchString(command):
			h.stops, h.exact, stopped = h.stops || h.exact, false, true
		case branching.MatchString(command) || strings.Count(command, `"`)%2+strings.Count(command, "'")%2 > 0:
			h.exact = false
			return h
		case !instant.MatchString(command):
			h.exact = false
		}
	}
	return h
}
