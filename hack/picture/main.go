// Command picture runs labjudge in tmux, presses keys, and writes the screen as SVG.
//
//	picture LABJUDGE RECORD KEY... > picture.svg
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const columns, rows = 120, 36

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: picture LABJUDGE RECORD KEY... > picture.svg")
		os.Exit(2)
	}
	screen, err := capture(os.Args[1], os.Args[2], os.Args[3:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
	fmt.Print(svg(screen))
}

func capture(labjudge, record string, keys []string) (string, error) {
	dir, err := os.MkdirTemp("", "picture")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	tmux := func(args ...string) (string, error) {
		out, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(dir, "socket")}, args...)...).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("tmux %s: %w: %s", args[0], err, out)
		}
		return string(out), nil
	}
	if _, err := tmux("new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows),
		"env", "-u", "NO_COLOR", "-u", "CI", "TERM=tmux-256color", labjudge, record); err != nil {
		return "", err
	}
	defer func() { _, _ = tmux("kill-server") }() // it has gone already if labjudge ended
	// settle waits for a screen that is not the one before, and has nothing still to come.
	settle := func(before string) (string, error) {
		for range 300 {
			time.Sleep(100 * time.Millisecond)
			screen, err := tmux("capture-pane", "-p", "-e")
			if err != nil || screen != before && strings.Contains(screen, "keys") && !strings.Contains(screen, "Reading") && !strings.Contains(screen, "Finding") {
				return screen, err
			}
		}
		return "", errors.New("the screen did not change within 30 s")
	}
	screen, err := settle("")
	for _, key := range keys {
		if err == nil {
			_, err = tmux("send-keys", key)
		}
		if err == nil {
			screen, err = settle(screen)
		}
	}
	return screen, err
}
