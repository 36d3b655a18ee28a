package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/chars"
	"agentrun/tools/internal/project"
)

// minSkillSummary is what the prompt keeps of a description, however many skills there are.
const minSkillSummary = 80

type skillInput struct {
	Name string `json:"name"`
}

// SkillTool returns the tool skill, if the project has any.
func (p Project) SkillTool() (Tool, bool) {
	if len(p.skills) == 0 {
		return Tool{}, false
	}
	const description = "Get the instructions of one of the listed skills."
	return New("skill", description, Reads, func(_ context.Context, in skillInput) (Result, error) {
		i := slices.Index(p.Skills, in.Name)
		if i < 0 {
			i = slices.IndexFunc(p.skills, func(s project.Skill) bool {
				return s.ID == in.Name || strings.EqualFold(s.Name, in.Name)
			})
		}
		if i < 0 {
			return Result{}, fmt.Errorf("there is no skill %q. The skills are: %s", in.Name, strings.Join(p.Skills, ", "))
		}
		s := p.skills[i]
		place := showPath(s.Dir + "/")
		if project.Above(s.Dir) {
			place += ", outside the workspace"
		}
		return Result{Text: fmt.Sprintf("%s\n\n[This skill's own files are in %s.]", s.Body, place), Whole: true}, nil
	}), true
}

func (p *Project) skillsPrompt() string {
	if len(p.skills) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("The project's skills. If one fits the task, first get its instructions with the skill tool.")
	for _, s := range p.skills {
		fmt.Fprintf(&text, "\n- %s: %s", s.Name, chars.Head(s.Description, max(p.budget/len(p.skills), minSkillSummary)))
	}
	return text.String()
}
