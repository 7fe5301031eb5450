// Package servers tells well-known servers by their command or image, and knows the settings by which each one
// starts and stops without loss.
package servers

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Name is a server's name as a record holds it. Any other text, and "", stands for a server that is not known.
type Name string

// The servers that can be told.
const (
	Nginx      Name = "nginx"
	HAProxy    Name = "haproxy"
	Gunicorn   Name = "gunicorn"
	Uvicorn    Name = "uvicorn"
	Node       Name = "node"
	Puma       Name = "puma"
	PHPFPM     Name = "php-fpm"
	SpringBoot Name = "spring-boot"
)

type server struct {
	title string
	// drainsAt is the signal at which it finishes its requests.
	drainsAt string
	// drain is what else that takes, kept what ends its kept connections, and idle what sets their idle timeout.
	drain, kept, idle string
	// warmUp says why its port proves nothing.
	warmUp string
}

var known = map[Name]server{
	Nginx: {
		title: "nginx", drainsAt: "SIGQUIT", idle: "keepalive_timeout",
		drain: "leave worker_shutdown_timeout unset, or above the longest request",
	},
	HAProxy: {
		title: "HAProxy", drainsAt: "SIGUSR1", idle: "timeout http-keep-alive",
		drain: "leave hard-stop-after unset, or above the longest request",
	},
	Gunicorn: {
		title: "gunicorn", drainsAt: "SIGTERM", idle: "--keep-alive (2 s by default)",
		drain:  "keep --graceful-timeout (30 s by default) above the longest request",
		warmUp: "gunicorn listens before its workers have loaded the app, unless it has --preload",
	},
	Uvicorn: {
		title: "uvicorn", drainsAt: "SIGTERM", idle: "--timeout-keep-alive (5 s by default)",
		drain:  "leave --timeout-graceful-shutdown unset, or above the longest request",
		warmUp: "with one worker, uvicorn listens only after the app's lifespan startup, so warm up there",
	},
	Node: {
		title: "Node.js", drainsAt: "SIGTERM", idle: "server.keepAliveTimeout",
		drain: "call server.close() in process.on('SIGTERM'), and not process.exit()",
		kept:  `server.close() leaves busy connections open, so from then on answer with "Connection: close"`,
	},
	Puma: {
		title: "Puma", drainsAt: "SIGTERM", idle: "persistent_timeout",
		drain: "leave force_shutdown_after unset, and keep worker_shutdown_timeout above the longest request",
	},
	PHPFPM: {
		title: "php-fpm", drainsAt: "SIGQUIT",
		drain: "set process_control_timeout (0 by default) above the longest request",
	},
	SpringBoot: {
		title: "Spring Boot", drainsAt: "SIGTERM", idle: "server.tomcat.keep-alive-timeout",
		drain: "set server.shutdown=graceful, and keep spring.lifecycle.timeout-per-shutdown-phase (30 s by default) above the longest request",
	},
}

// DrainsAt is the signal at which the server finishes its requests, or "".
func (n Name) DrainsAt() string { return known[n].drainsAt }

// Draining says how to make the server finish the requests that it cut at a signal, such as "SIGTERM".
// With "" for a signal that was not seen, it says both what to send and what to set.
func (n Name) Draining(signal string) string {
	s, ok := known[n]
	switch {
	case !ok:
		return ""
	case signal == s.drainsAt || signal == "" && s.drainsAt == "SIGTERM":
		return s.advise(s.drain)
	case signal == "" || n == PHPFPM: // its default cuts them at the right signal too
		return s.advise(fmt.Sprintf("the image needs STOPSIGNAL %s; and %s", s.drainsAt, s.drain))
	}
	return s.advise(fmt.Sprintf("it got %s and drains at %s, so give the image STOPSIGNAL %[2]s", signal, s.drainsAt))
}

// Unsignalled says what to do about a stop signal that PID 1 discarded.
func (n Name) Unsignalled() string {
	switch s, ok := known[n]; {
	case !ok:
		return ""
	case n == Node:
		return s.advise("it has no handler of its own, so " + s.drain + "; and let node itself be PID 1")
	default:
		return s.advise(fmt.Sprintf("it handles %s itself, so make it PID 1: start it with exec, or with no shell", s.drainsAt))
	}
}

// Kept says how to make a stopping server end its kept connections.
func (n Name) Kept() string { return known[n].advise(known[n].kept) }

// Idle names the server's idle timeout.
func (n Name) Idle() string {
	if s := known[n]; s.idle != "" {
		return s.advise("the idle timeout is " + s.idle)
	}
	return ""
}

// WarmUp says what the server's open port tells of its readiness.
func (n Name) WarmUp() string {
	if s := known[n]; s.warmUp != "" {
		return s.warmUp + "."
	}
	return ""
}

func (s server) advise(clause string) string {
	if clause == "" {
		return ""
	}
	return fmt.Sprintf("For %s: %s.", s.title, clause)
}

// Container is what tells a container's server.
type Container struct {
	Image         string
	Command, Args []string
	// Env has the names of its variables.
	Env   []string
	Ports []int32
}

var (
	separator = regexp.MustCompile(`[;&|\n]`)
	// wrapper matches a word that comes before the real program: one that runs another, a flag or an assignment.
	wrapper = regexp.MustCompile(`^(-.*|\w+=.*|(\S*/)?(b?a?sh|dash|exec|env|tini|dumb-init|bundle|poetry|pipenv|uv|run|python[\d.]*|\S*entrypoint\S*))$`)
	// official matches the images whose own command is the server.
	official = regexp.MustCompile(`(?:^|/)(nginx|haproxy|php-fpm)(?:-unprivileged)?(?:[:@][^/]*)?$`)
	fpmTag   = regexp.MustCompile(`:[^/@]*\bfpm\b[^/]*$`)
)

// Of returns the server that a container runs, or "" if that is not plain.
func Of(c Container) Name {
	var found []Name
	ownProgram := len(c.Command) > 0
	for _, command := range separator.Split(strings.Join(slices.Concat(c.Command, c.Args), " "), -1) {
		words := strings.Fields(command)
		i := slices.IndexFunc(words, func(word string) bool { return !wrapper.MatchString(word) })
		if i < 0 {
			continue
		}
		ownProgram = ownProgram || i == 0
		name := Name(strings.TrimRight(path.Base(words[i]), "0123456789."))
		if name == "java" && strings.Contains(strings.ToLower(command+strings.Join(c.Env, " ")), "spring") {
			name = SpringBoot
		}
		if _, ok := known[name]; ok && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	switch match := official.FindStringSubmatch(c.Image); {
	case len(found) == 1:
		return found[0]
	case ownProgram:
		return ""
	case match != nil:
		return Name(match[1])
	case fpmTag.MatchString(c.Image):
		return PHPFPM
	case slices.ContainsFunc(c.Env, func(name string) bool { return strings.HasPrefix(name, "SPRING_") }):
		return SpringBoot
	}
	return ""
}
