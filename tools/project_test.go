package tools

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

// load fails the test if a denial is logged, and returns how many events were.
func load(t *testing.T, w *workspace.Workspace) (p Project, events int) {
	t.Helper()
	p, err := LoadProject(event.WithSink(t.Context(), func(e event.Event) {
		events++
		if permission, ok := e.Data.(*event.Permission); ok && !permission.Allowed {
			t.Errorf("a denial was logged for %s", permission.Subject)
		}
	}), w)
	if err != nil {
		t.Fatal(err)
	}
	return p, events
}

func skillFile(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\nDo " + name + ".\n"
}

func TestAProjectWithNothingCostsNothing(t *testing.T) {
	t.Parallel()
	p, events := load(t, workspacetest.New(t, allowAll, nil))
	if _, hasTool := p.SkillTool(); hasTool || p.Prompt != "" || len(p.Warnings) > 0 || events > 0 {
		t.Errorf("got %+v and %d events", p, events)
	}
}

func TestRulesComeFromTheFirstReadableFile(t *testing.T) {
	t.Parallel()
	rules := policy.Config{Read: policy.Section{Deny: []string{"CLAUDE.md", ".claude/"}}}
	w := workspacetest.New(t, rules, map[string]string{
		"CLAUDE.md": "denied", ".rules": "\ufeffBe\r\nbrief.\r\n", ".cursorrules": "later", ".claude/skills/a/SKILL.md": skillFile("a", "denied"),
	})
	outside := testenv.Dir(t, map[string]string{"file": "outside"})
	if err := os.Symlink(filepath.Join(outside, "file"), filepath.Join(w.Root(), "AGENTS.md")); err != nil {
		t.Fatal(err)
	}
	p, _ := load(t, w)
	if !slices.Equal(p.Rules, []string{".rules"}) || !strings.HasSuffix(p.Prompt, "<project_rules>\nBe\nbrief.\n</project_rules>") || len(p.Warnings) > 0 {
		t.Errorf("got %+v", p)
	}
}

func TestLongRulesAreCutOutsideAnySecret(t *testing.T) {
	t.Parallel()
	p, _ := load(t, workspacetest.New(t, allowAll, map[string]string{"AGENTS.md": strings.Repeat("x", maxRulesBytes-12) + workspacetest.Secret + " end"}))
	if !strings.Contains(p.Prompt, "x\n[AGENTS.md is cut here") || len(p.Warnings) != 1 {
		t.Errorf("got …%q, %q", p.Prompt[len(p.Prompt)-100:], p.Warnings)
	}
}

func TestSkills(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{
		".agents/skills/release/SKILL.md": skillFile("release", ">\n  Cut a\n  release.\nlicense: MIT"),
		".agents/skills/README.md":        "",
		".agents/skills/Bad/SKILL.md":     skillFile("Bad", "x"),
		".agents/skills/bare/SKILL.md":    "# No front matter",
		".agents/skills/broken/SKILL.md":  skillFile("broken", "a: b"),
		".agents/skills/moved/SKILL.md":   skillFile("other", "x"),
		".agents/skills/mute/SKILL.md":    skillFile("mute", ""),
		".claude/skills/lint/SKILL.md":    "\ufeff" + strings.ReplaceAll(skillFile("lint", "Lint."), "\n", "\r\n"),
		".claude/skills/release/SKILL.md": skillFile("release", "Shadowed."),
	})
	p, _ := load(t, w)
	if !strings.HasSuffix(p.Prompt, "\n- release: Cut a release.\n- lint: Lint.") {
		t.Errorf("the prompt is %q", p.Prompt)
	}
	for i, want := range []string{"lower-case", "must start with", "line 3", "its folder's", "description", "has one of that name"} {
		if len(p.Warnings) != 6 || !strings.Contains(p.Warnings[i], want) {
			t.Fatalf("want %q in warning %d of %q", want, i, p.Warnings)
		}
	}

	testenv.WriteFiles(t, w.Root(), map[string]string{".claude/skills/lint/SKILL.md": "rewritten"})
	tool, _ := p.SkillTool()
	wantText(t, call(t, tool, skillInput{"lint"}), "Do lint.\n\n[This skill's own files are in .claude/skills/lint/.]")
	wantParts(t, call(t, tool, skillInput{"mute"}), true, "release, lint")
}
