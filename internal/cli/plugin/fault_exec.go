package plugin

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubectl-lab/kubectl-lab/internal/runner/usercommand"
)

const execExample = `as in "kubectl lab fault exec --via svc/front -- helm upgrade shop ./chart"`

// takeCommand makes the command of a kind take "-- COMMAND..." into options.
func takeCommand(command *cobra.Command, options *faultOptions) {
	command.Use = command.Name() + " [TYPE/NAME] -- COMMAND..."
	command.Args = func(command *cobra.Command, args []string) error {
		switch dash := command.ArgsLenAtDash(); {
		case dash < 0 || dash == len(args):
			return errors.New("put your command after --, " + execExample)
		case dash > 1 || dash == 0 && !command.Flags().Changed("filename") && !command.Flags().Changed("via"):
			return errors.New("name the entry or one workload before --, " + execExample)
		case options.dryRun && options.output == "yaml":
			return errors.New("a cell file cannot hold a command, so exec has none to print: leave out -o yaml")
		}
		return nil
	}
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		dash := command.ArgsLenAtDash()
		options.command = args[dash:]
		if err := usercommand.Check(options.command[0]); err != nil {
			return err
		}
		return run(command, args[:dash])
	}
}
