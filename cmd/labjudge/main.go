// Command labjudge judges the records of kubectl lab, with no cluster.
package main

import (
	"context"
	"os"

	"github.com/kubectl-lab/kubectl-lab/internal/cli/judgecmd"
)

func main() {
	os.Exit(judgecmd.Run(context.Background(), os.Stdin, os.Stdout, os.Stderr, os.Args[1:]))
}
