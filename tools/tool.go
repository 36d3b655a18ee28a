// Package tools says what a tool is, and holds the built-in ones, a file each.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"agentrun/internal/event"
	"agentrun/tools/internal/arguments"
)

// Access says when a call may run, and beside what.
type Access int

const (
	// Reads is local and harmless: it starts while the reply streams, in parallel.
	Reads Access = iota
	// Asks is remote or slow, but changes no file: it starts after the reply, in parallel.
	Asks
	// Changes can change files: it runs after the reply, alone and in order.
	Changes
)

// Result is a call's answer to the model.
type Result struct {
	Text       string
	IsError    bool
	Images     []event.Image
	OutputFile string // the uncut text, if the tool has cut Text itself
	Whole      bool   // the tool has bounded Text, which is of no use with its middle cut out
}

// Tool is something that a model can call.
type Tool struct {
	Spec   event.ToolSpec
	Access Access
	// Run validates the arguments and acts. Its error is an *event.Ending or
	// the context's: the model's mistakes, and denials, are Results.
	Run func(ctx context.Context, arguments string) (Result, error)
}

// New makes a tool whose schema comes from the struct In. A field with
// omitempty or omitzero is optional, and its jsonschema tag describes it.
// An error from run becomes an error Result, unless it ends the run.
func New[In any](name, description string, access Access, run func(context.Context, In) (Result, error)) Tool {
	checker, schema := arguments.For[In]()
	spec := event.ToolSpec{Name: name, Description: description, Schema: schema}
	return checked(spec, access, checker, func(ctx context.Context, raw json.RawMessage) (Result, error) {
		var in In
		if err := json.Unmarshal(raw, &in); err != nil {
			return Result{}, fmt.Errorf("the arguments don't fit: %w", err)
		}
		return run(ctx, in)
	})
}

// FromSchema is New for a schema that someone else wrote.
func FromSchema(spec event.ToolSpec, access Access, run func(context.Context, json.RawMessage) (Result, error)) Tool {
	return checked(spec, access, arguments.FromSchema(spec.Schema), run)
}

type runFunc = func(context.Context, json.RawMessage) (Result, error)

func checked(spec event.ToolSpec, access Access, checker *arguments.Checker, run runFunc) Tool {
	return Tool{Spec: spec, Access: access, Run: func(ctx context.Context, text string) (Result, error) {
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		raw, err := checker.Check(text)
		if err != nil {
			return Result{IsError: true, Text: fmt.Sprintf("%s did not run: %v.\nA right call has the form %s",
				spec.Name, err, checker.Example())}, nil
		}
		result, err := run(ctx, raw)
		if err == nil {
			return result, nil
		}
		if ending, ok := errors.AsType[*event.Ending](err); ok {
			return result, ending
		}
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		return Result{IsError: true, Text: err.Error()}, nil
	}}
}
