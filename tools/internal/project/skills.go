package project

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"agentrun/internal/chars"
)

const (
	maxSkills = 500
	// minSkillRoom lets a skill be longer than a small model's rules, since it is loaded only on request.
	minSkillRoom                      = 64 << 10
	maxSkillName, maxSkillDescription = 128, 1536
)

// skillFolders are in order of preference, for skills of the same name.
var skillFolders = []string{".agents/skills", ".claude/skills", ".github/skills", ".cursor/skills"}

// Skill is a set of instructions that the model asks for.
type Skill struct {
	Name, Description, Body string
	Dir                     string
	// ID is its folder's name, by which it may be asked for too.
	ID string
}

func (l *loader) skillsIn(ctx context.Context, dir string) {
	for _, folder := range skillFolders {
		for _, entry := range l.list(path.Join(dir, folder)) {
			l.addSkill(ctx, dir, path.Join(dir, folder, entry.Name(), "SKILL.md"), entry.Name())
		}
	}
}

// addSkill takes whatever a file says of itself, and makes up for the rest: few keep to the letter of the format.
func (l *loader) addSkill(ctx context.Context, owner, file, id string) {
	doc, err := l.read(ctx, file, max(l.budget, minSkillRoom))
	if err != nil && !errors.Is(err, errNotOffered) {
		l.warn("the skill %q was not loaded: %v", file, err)
	}
	if err != nil || l.seen[doc.real] {
		return
	}
	l.seen[doc.real] = true
	fields, body := splitFrontMatter(doc.text)
	if fields.isTrue("disable-model-invocation") {
		return
	}
	opening, _, _ := strings.Cut(body, "\n\n")
	description := cmp.Or(fields.text("description"), strings.TrimLeft(opening, "# ")) + " " + fields.text("when_to_use")
	s := Skill{
		Name: oneLine(cmp.Or(fields.text("name"), id), maxSkillName), ID: oneLine(id, maxSkillName),
		Description: oneLine(description, maxSkillDescription), Body: body, Dir: path.Dir(file),
	}
	if owner != "." && !Above(owner) {
		s.Description = "For " + oneLine(owner, maxSkillName) + "/. " + s.Description
		if l.skillNamed(s.Name) >= 0 || l.skillNamed(s.ID) >= 0 {
			s.Name = oneLine(owner, maxSkillName) + ":" + s.ID
			s.ID = s.Name
		}
	}
	if i := l.skillNamed(s.Name); i >= 0 && l.Skills[i].ID != s.ID { // one made from another often keeps its name
		s.Name = s.ID
	}
	switch rival := l.skillNamed(s.Name); {
	case s.Body == "" && s.Description == "":
		l.warn("the skill %q was not loaded: it is empty", file)
	case rival >= 0 && l.Skills[rival].Body == s.Body: // a copy, kept for another tool
	case rival >= 0:
		l.warn("the skill %q was not loaded: %q has its name", file, l.Skills[rival].Dir)
	case len(l.Skills) >= maxSkills:
		l.warn("the skill %q was not loaded: the limit is %d skills", file, maxSkills)
	default:
		if doc.cut {
			s.Body += l.markCut(file)
		}
		l.Skills = append(l.Skills, s)
	}
}

func (l *loader) skillNamed(name string) int {
	return slices.IndexFunc(l.Skills, func(s Skill) bool { return s.Name == name })
}

func oneLine(text string, size int) string {
	return chars.Head(strings.Join(strings.Fields(text), " "), size)
}
