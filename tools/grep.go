package tools

import (
	"context"
	"fmt"
	"io"
	"strings"

	"agentrun/internal/spelling"
	"agentrun/tools/internal/search"
	"agentrun/tools/workspace"
)

const (
	matchesPerPage = 100
	maxGrepOffset  = 100_000 // the matches that are skipped are held in memory too
	maxContext     = 20      // so that one match with its lines fits a page
)

type grepInput struct {
	Regex         string `json:"regex" jsonschema:"RE2, within one line"`
	Include       string `json:"include,omitempty" jsonschema:"Only this glob, folder or file"`
	CaseSensitive bool   `json:"case_sensitive,omitempty" jsonschema:"Default false"`
	Context       int    `json:"context,omitempty" jsonschema:"Lines around each match"`
	Offset        int    `json:"offset,omitempty" jsonschema:"Results to skip"`
}

// Grep returns the tool grep.
func Grep(w *workspace.Workspace) Tool {
	const description = "Search the files' content. Returns path:line:text."
	return New("grep", description, Reads, func(ctx context.Context, in grepInput) (Result, error) {
		if err := checkOffset(in.Offset); err != nil {
			return Result{}, err
		}
		if in.Context < 0 {
			return Result{}, fmt.Errorf("context is %d, and can't be negative. "+
				"It is how many lines to show on each side", in.Context)
		}
		if in.Offset > maxGrepOffset {
			return Result{}, fmt.Errorf("offset can be at most %d. Narrow regex or include instead", maxGrepOffset)
		}
		pattern, err := search.Compile(in.Regex, in.CaseSensitive)
		if err != nil {
			return Result{}, fmt.Errorf(`regex is not valid: %w. It is RE2, with no look-around. `+
				`Escape punctuation that is meant as text, as in {"regex": "add\\("}`, err)
		}
		src, err := grepSource(ctx, w, in.Include)
		if err != nil {
			return Result{}, err
		}
		if len(src.Paths) == 0 && in.Include != "" {
			return noFileMatches(in.Include), nil
		}
		src.Context = min(in.Context, maxContext)
		found, err := pattern.Find(ctx, src, in.Offset+matchesPerPage+1)
		text := describeMatches(in, found.Matches)
		// How far the search got varies, so only the last page tells.
		if len(found.TooLarge) > 0 && len(found.Matches) <= in.Offset+matchesPerPage {
			text += fmt.Sprintf("\n[Not searched: %s over %s, such as %s.]",
				spelling.Count(len(found.TooLarge), "file"), showSize(maxCounted), showPath(found.TooLarge[0]))
		}
		return Result{Text: text}, err
	})
}

func grepSource(ctx context.Context, w *workspace.Workspace, include string) (search.Source, error) {
	paths, err := globFiles(ctx, w, include)
	src := search.Source{Paths: paths, Read: w.ReadListed, Mask: w.Masker()}
	if err != nil || len(paths) > 0 || strings.ContainsAny(include, "*?{") {
		return src, err
	}
	// A file that is named outright may be an ignored one, or a command's saved output.
	if _, ok := w.Readable(include); !ok {
		return src, nil
	}
	if file, err := w.Open(ctx, include); err == nil {
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxCounted+1))
		if len(content) > maxCounted {
			err = fmt.Errorf("%s is over the limit of %s", file.Path, showSize(maxCounted))
		}
		src.Paths, src.Read = []string{file.Path}, func(string, []byte) ([]byte, error) { return content, nil }
		return src, err
	}
	return src, nil
}

func describeMatches(in grepInput, matches []search.Match) string {
	switch {
	case len(matches) == 0 && (strings.Contains(in.Regex, `\n`) || strings.Contains(in.Regex, "\n")):
		return "No matches. A match can't span lines: search for one of them."
	case len(matches) == 0 && strings.Contains(in.Regex, `\|`):
		return `No matches. \| means the character itself: write a|b for either.`
	case len(matches) == 0:
		return "No matches."
	case in.Offset >= len(matches):
		return fmt.Sprintf("No more matches: there are %d in all.", len(matches))
	}
	text, shown := listMatches(matches[in.Offset:], in.Context > 0)
	if in.Context > maxContext {
		text += fmt.Sprintf("\n[context is at most %d. read_file shows more.]", maxContext)
	}
	if next := in.Offset + shown; next < len(matches) {
		text += fmt.Sprintf("\n[Matches %d-%d. For more, call again with \"offset\": %d, or narrow the search.]",
			in.Offset+1, next, next)
	}
	return text
}

// listMatches writes a page as grep -n does: path:line:text for a match,
// path-line-text for a line near one, and -- between groups that don't touch.
func listMatches(matches []search.Match, grouped bool) (text string, shown int) {
	var blocks []string
	written := 0 // the last line of the present file that a block holds
	for i, m := range matches {
		var lines []string
		add := func(number int, separator, text string) {
			if number > written {
				lines = append(lines, fmt.Sprint(showPath(m.Path), separator, number, separator, text))
				written = number
			}
		}
		first := m.Line - len(m.Before)
		newFile := i == 0 || matches[i-1].Path != m.Path
		if newFile {
			written = 0
		}
		if grouped && i > 0 && (newFile || first > written+1) {
			lines = append(lines, "--")
		}
		for n, line := range m.Before {
			add(first+n, "-", line)
		}
		add(m.Line, ":", m.Text)
		after := m.After
		if i+1 < len(matches) && matches[i+1].Path == m.Path {
			after = after[:min(len(after), matches[i+1].Line-m.Line-1)]
		}
		for n, line := range after {
			add(m.Line+1+n, "-", line)
		}
		blocks = append(blocks, strings.Join(lines, "\n"))
	}
	return page(blocks, matchesPerPage)
}
