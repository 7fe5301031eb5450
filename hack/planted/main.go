// Command planted measures how often the lab names the right cause. It plants one known flaw at a time in
// real servers, records a rollout of each, and scores the leading cause of each record.
//
//	planted record [-records FOLDER] [-run REGEXP] [-within DURATION]   needs a cluster, kubectl and kubectl-lab
//	planted score  [-records FOLDER] [-run REGEXP]                      needs only labjudge
//
// The cases are in servers/. Their true causes are model-labelled, from the flaw that was planted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := step(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "planted:", err)
		os.Exit(1)
	}
}

func step(ctx context.Context, args []string) error {
	if len(args) == 0 || args[0] != "record" && args[0] != "score" {
		return errors.New("name a step: record or score")
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	folder := flags.String("records", "lab-records/planted", "the folder of the records; a case that has one is not recorded again")
	only := flags.String("run", "", "take only the cases whose names match this regular expression")
	within := flags.Duration("within", 4*time.Hour, "start no case after this long")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	cases, err := readCases()
	if err != nil {
		return err
	}
	cases = slices.DeleteFunc(cases, func(c planted) bool { return !pattern.MatchString(c.Name) })
	if args[0] == "record" {
		return record(ctx, cases, *folder, *within)
	}
	return score(ctx, cases, *folder, os.Stdout)
}
