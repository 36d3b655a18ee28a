package lsp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentrun/tools"
)

const (
	severityError = 1
	severityHint  = 4 // an editor's idea for a refactoring, not a problem
)

type diagnosticsInput struct {
	Path string `json:"path"`
}

func (c *Clients) diagnostics(ctx context.Context, in diagnosticsInput) (result tools.Result, err error) {
	err = c.withFile(ctx, in.Path, func(ctx context.Context, s *session, doc *document) error {
		found, err := s.diagnose(ctx, doc)
		result.Text = describeProblems(doc, found)
		return err
	})
	return result, err
}

// diagnose asks even a server that has not said that it can be asked: gopls
// and pyright both answer without saying so.
func (s *session) diagnose(ctx context.Context, doc *document) ([]diagnostic, error) {
	var report *struct{ Items []diagnostic }
	err := s.call(ctx, "textDocument/diagnostic", documentParams{Document: doc.id()}, &report)
	if _, refused := errors.AsType[*serverError](err); err != nil && !refused {
		return nil, err
	}
	if report == nil {
		return s.awaitPush(ctx, doc)
	}
	return report.Items, nil
}

// awaitPush opens the document anew, which makes a server publish even what has
// not changed, and takes only what it publishes for that opening.
func (s *session) awaitPush(ctx context.Context, doc *document) ([]diagnostic, error) {
	if err := s.closeDocument(ctx, doc); err != nil {
		return nil, err
	}
	// The empty list that follows a closing must be behind us.
	if err := s.roundTrip(ctx); err != nil {
		return nil, err
	}
	s.inbox.expect(doc.uri, s.clock+1)
	if err := s.sendText(ctx, doc.name, doc.content); err != nil {
		return nil, err
	}

	seen, deadline := 0, time.Now().Add(s.timeouts.push)
	for {
		if err := s.awaitIdle(ctx); err != nil {
			return nil, err
		}
		found, arrived, updated := s.inbox.published()
		if arrived > seen {
			seen, deadline = arrived, time.Now().Add(s.timeouts.quiet)
		}
		came, err := s.await(ctx, updated, time.Until(deadline))
		switch {
		case err != nil:
			return nil, err
		case came:
		case arrived > 0:
			return found, nil
		default:
			return nil, fmt.Errorf("the language server said nothing about %s within %s, so it may or may not have problems",
				doc.name, s.timeouts.push)
		}
	}
}

func describeProblems(doc *document, found []diagnostic) string {
	found = slices.DeleteFunc(slices.Clone(found), func(d diagnostic) bool { return d.Severity >= severityHint })
	if len(found) == 0 {
		return "No errors or warnings in " + doc.name + "."
	}
	slices.SortStableFunc(found, func(a, b diagnostic) int {
		from, to := a.Range.Start, b.Range.Start
		return cmp.Or(cmp.Compare(max(a.Severity, severityError), max(b.Severity, severityError)),
			cmp.Compare(from.Line, to.Line), cmp.Compare(from.Character, to.Character))
	})
	lines := make([]string, len(found))
	for i, d := range found {
		severity := [...]string{"error", "error", "warning", "note"}[max(d.Severity, 0)]
		message := strings.ReplaceAll(strings.TrimSpace(d.Message), "\n", "\n  ")
		at := d.Range.Start
		lines[i] = fmt.Sprintf("%s:%d:%d: %s: %s", doc.name, at.Line+1, doc.column(at), severity, message)
		code := strings.Trim(strings.TrimPrefix(string(d.Code), "null"), `"`)
		if origin := strings.TrimSpace(d.Source + " " + code); origin != "" {
			lines[i] += " (" + origin + ")"
		}
	}
	return strings.Join(slices.Compact(lines), "\n")
}
