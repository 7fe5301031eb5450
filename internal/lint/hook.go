package lint

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// hook is what a manifest shows of a preStop hook's length.
type hook struct {
	// least is how long it surely takes. With exact, it takes no longer and does nothing else.
	least time.Duration
	exact bool
}

var (
	shells = []string{"sh", "bash", "ash", "dash", "zsh"}
	// leadingSleep matches a script that begins by sleeping in the foreground.
	leadingSleep = regexp.MustCompile(`^\s*(?:exec\s+)?(?:/usr)?(?:/bin/)?sleep\s+(\d+(?:\.\d+)?)([sm]?)[ \t]*(?:$|;|&&|\n)`)
)

func hookOf(c container) hook {
	if c.Lifecycle == nil || c.Lifecycle.PreStop == nil {
		return hook{exact: true}
	}
	handler := c.Lifecycle.PreStop
	if handler.Sleep != nil {
		return hook{wholeSeconds(handler.Sleep.Seconds), true}
	}
	if handler.Exec == nil {
		return hook{}
	}
	command := handler.Exec.Command
	script := strings.Join(command, " ")
	if len(command) == 3 && slices.Contains(shells, path.Base(command[0])) && strings.HasSuffix(command[1], "c") {
		script = command[2]
	} else if len(command) != 2 {
		return hook{}
	}
	match := leadingSleep.FindStringSubmatch(script)
	if match == nil {
		return hook{}
	}
	length, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
	if match[2] == "m" {
		length *= 60
	}
	return hook{time.Duration(min(length, 1e8) * float64(time.Second)), strings.TrimSpace(script[len(match[0]):]) == ""}
}
