package publish

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/runner/report"
)

// maxTitle is within every forge's limit, with room for a draft's prefix.
const maxTitle = 240

func (p *Publisher) branch() string {
	if branch := p.Task.Publish.PullRequest.Branch; branch != "" {
		return branch
	}
	branch := "agentrun/" + branchPart(p.Task.Name)
	if p.Item != "" {
		branch += "-" + branchPart(p.Item) // with a slash, git could not keep it beside the task's own branch
	}
	return branch
}

// branchPart makes a name fit for a branch. One that had to change gets a hash, so that no two become one.
func branchPart(name string) string {
	if !strings.Contains(name, "/") && plumbing.NewBranchReferenceName("x/"+name).Validate() == nil {
		return name
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return !isWordRune(r) })
	return strings.Join(append(words, digest(name)[:6]), "-")
}

func (s *pullStep) title() string {
	fallback := strings.TrimSpace(s.Task.Name+" "+s.Item) + ": change " + filesOf(s.run.Result.Changes)
	title := cmp.Or(strings.TrimSpace(s.settings.Title), fallback)
	return fmt.Sprintf("%.*s", maxTitle, s.mask.String(strings.Join(strings.Fields(report.Plain(title)), " ")))
}

// filesOf names one or two files, and counts more. A title is not escaped, so it takes only plain names.
func filesOf(changes []event.Change) string {
	var names []string
	for _, change := range changes {
		name := path.Base(change.Path)
		odd := strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune("._-", r) })
		if odd || len(changes) > 2 || slices.Contains(names, name) {
			return spelling.Count(len(changes), "file")
		}
		names = append(names, name)
	}
	return strings.Join(names, " and ")
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
