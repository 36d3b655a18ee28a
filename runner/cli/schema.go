package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"agentrun/runner/task"
)

func schemaCommand() *cli.Command {
	return &cli.Command{Name: "schema", Usage: "print the task file's JSON Schema, for editors", Action: printSchema}
}

func printSchema(*cli.Context) error {
	_, err := os.Stdout.Write(task.Schema())
	return err
}
