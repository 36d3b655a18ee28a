package tools

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentrun/internal/event"
	"agentrun/internal/textfile"
	"agentrun/tools/workspace"
)

const (
	maxSkills     = 100
	maxSkillBytes = 64 << 10
	// The limits of the Agent Skills format, in characters.
	maxSkillName, maxSkillDescription = 64, 1024
)

// skillFolders are in order of preference, for skills of the same name.
var skillFolders = []string{".agents/skills", ".claude/skills"}

type skill struct{ name, description, body, dir string }

type skillInput struct {
	Name string `json:"name"`
}

// SkillTool returns the tool skill, if the project has any.
func (p Project) SkillTool() (Tool, bool) {
	if len(p.skills) == 0 {
		return Tool{}, false
	}
	return New("skill", "Get the instructions of one of the listed skills.", Reads, func(_ context.Context, in skillInput) (Result, error) {
		i := slices.Index(p.Skills, in.Name)
		if i < 0 {
			return Result{}, fmt.Errorf("there is no skill %q. The skills are: %s", in.Name, strings.Join(p.Skills, ", "))
		}
		return Result{Text: fmt.Sprintf("%s\n\n[This skill's own files are in %s/.]", p.skills[i].body, p.skills[i].dir)}, nil
	}), true
}

func (p *Project) skillsPrompt() string {
	if len(p.skills) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("The project's skills. If one fits the task, first get its instructions with the skill tool.")
	for _, s := range p.skills {
		fmt.Fprintf(&text, "\n- %s: %s", s.name, s.description)
	}
	return text.String()
}

func (p *Project) loadSkills(ctx context.Context, w *workspace.Workspace) {
	unlogged := event.WithSink(ctx, nil) // a folder that may not be listed is no denial of the model's
	seen := map[string]bool{}            // one folder is often a link to the other
	for _, folder := range skillFolders {
		if !exists(w, folder) {
			continue
		}
		entries, err := w.List(unlogged, folder)
		if _, denied := errors.AsType[*workspace.Denied](err); err != nil && !denied {
			p.warn("no skills were loaded from %s: %v", folder, err)
		}
		for _, entry := range entries {
			file := path.Join(folder, entry.Name, "SKILL.md")
			resolved, ok := offered(w, file)
			if !ok || seen[resolved] {
				continue
			}
			seen[resolved] = true
			switch s, err := loadSkill(ctx, w, file); {
			case err != nil:
				p.warn("the skill %s was not loaded: %v", showPath(file), err)
			case slices.Contains(p.Skills, s.name):
				p.warn("the skill %s was not loaded: %s has one of that name", file, skillFolders[0])
			case len(p.skills) == maxSkills:
				p.warn("only the first %d skills were loaded", maxSkills)
				return
			default:
				p.skills, p.Skills = append(p.skills, s), append(p.Skills, s.name)
			}
		}
	}
}

func loadSkill(ctx context.Context, w *workspace.Workspace, file string) (skill, error) {
	text, cut, err := readText(ctx, w, file, maxSkillBytes)
	if err != nil {
		return skill{}, err
	}
	if cut {
		return skill{}, fmt.Errorf("it is over the limit of %s", showSize(maxSkillBytes))
	}
	front, body, ok := splitFrontMatter(text)
	if !ok {
		return skill{}, errors.New("it must start with name and description, in YAML between two lines of ---")
	}
	var fields struct {
		Name        string `yaml:"name"`
		Description string `yaml:"description"`
	}
	node, err := textfile.YAML([]byte(front))
	if err != nil {
		return skill{}, err
	}
	if err := node.Decode(&fields); err != nil {
		return skill{}, errors.New("its front matter must be a mapping that has name and description once each, as text")
	}
	s := skill{name: fields.Name, description: strings.Join(strings.Fields(fields.Description), " "), body: strings.TrimSpace(body), dir: path.Dir(file)}
	return s, s.check()
}

// splitFrontMatter leaves the first --- in front, so that YAML's line numbers are the file's.
func splitFrontMatter(text string) (front, body string, ok bool) {
	offset := 0
	for line := range strings.Lines(text) {
		switch fence := strings.TrimRight(line, " \t\n") == "---"; {
		case offset == 0 && !fence:
			return "", "", false
		case offset > 0 && fence:
			return text[:offset], text[offset+len(line):], true
		}
		offset += len(line)
	}
	return "", "", false
}

func (s skill) check() error {
	badLetter := func(r rune) bool {
		return r != '-' && !unicode.IsDigit(r) && (!unicode.IsLetter(r) || unicode.IsUpper(r))
	}
	switch {
	case s.name != path.Base(s.dir):
		return fmt.Errorf("its name is %q, and must be its folder's, %q", s.name, path.Base(s.dir))
	case utf8.RuneCountInString(s.name) > maxSkillName || strings.ContainsFunc(s.name, badLetter) || strings.Contains("-"+s.name+"-", "--"):
		return fmt.Errorf("its name must be at most %d lower-case letters and digits, with single hyphens between them", maxSkillName)
	case s.description == "" || utf8.RuneCountInString(s.description) > maxSkillDescription:
		return fmt.Errorf("its description must have 1 to %d characters", maxSkillDescription)
	}
	return nil
}
