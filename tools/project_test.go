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

func TestRulesAreCutOnlyForASmallWindow(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{"AGENTS.md": strings.Repeat("x", minRulesBytes-12) + workspacetest.Secret + " end"})
	p, _ := LoadProjectFor(t.Context(), w, 8000)
	if !strings.Contains(p.Prompt, "x\n[AGENTS.md is cut here") || len(p.Warnings) != 1 {
		t.Errorf("got …%q, %q", p.Prompt[len(p.Prompt)-100:], p.Warnings)
	}
	p, _ = LoadProjectFor(t.Context(), w, 200_000)
	if !strings.Contains(p.Prompt, "x[secret:TEST_SECRET] end") || len(p.Warnings) != 0 {
		t.Errorf("got …%q, %q", p.Prompt[len(p.Prompt)-100:], p.Warnings)
	}
}

func TestImports(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, policy.Config{Read: policy.Section{Deny: []string{"private.md"}}}, map[string]string{
		"CLAUDE.md": "See @docs/style.md, and **@package.json**. Ask @alice or a@quoted.md. @private.md @~/mine.md\n" +
			"`@quoted.md`\n```\n@quoted.md\n```\n<!-- @quoted.md -->\n@.git/config @my\\ notes.md",
		"docs/style.md": "@more.md#part @../CLAUDE.md", "docs/more.md": "more", "package.json": "{}",
		"quoted.md": "no", "private.md": "no", "my notes.md": "notes",
	})
	p, _ := load(t, w)
	if want := []string{"CLAUDE.md", "docs/style.md", "docs/more.md", "package.json", "my notes.md"}; !slices.Equal(p.Rules, want) {
		t.Errorf("got %q, want %q", p.Rules, want)
	}
	if len(p.Warnings) != 2 || !strings.Contains(p.Warnings[0], "private.md") || !strings.Contains(p.Warnings[1], "~/mine.md") {
		t.Errorf("the warnings are %q", p.Warnings)
	}
}

func TestRulesAboveTheWorkspace(t *testing.T) {
	t.Parallel()
	repo := testenv.Repo(t, map[string]string{
		"AGENTS.md": "root @docs/all.md @token.json @denied/x.md", "docs/all.md": "all", "token.json": "no", "denied/x.md": "no",
		"pkg/a/CLAUDE.md": "own @../b/plans.md @../../AGENTS.md", "pkg/b/plans.md": "no", "pkg/b/AGENTS.md": "no",
		".claude/skills/ship/SKILL.md": skillFile("ship", "Ship."),
	})
	if err := os.Symlink(filepath.Join(testenv.Dir(t, map[string]string{"x.md": "no"}), "x.md"), filepath.Join(repo, "pkg/AGENTS.md")); err != nil {
		t.Fatal(err)
	}
	p, _ := load(t, workspacetest.At(t, policy.Config{Read: policy.Section{Deny: []string{"denied/"}}}, filepath.Join(repo, "pkg/a")))
	if want := []string{"CLAUDE.md", "../../AGENTS.md", "../../docs/all.md"}; !slices.Equal(p.Rules, want) || !slices.Equal(p.Skills, []string{"ship"}) {
		t.Errorf("got %q and %q, want %q", p.Rules, p.Skills, want)
	}
}

func TestALinkOpensOnlyRulesAboveTheWorkspace(t *testing.T) {
	t.Parallel()
	repo := testenv.Repo(t, map[string]string{
		"private/plans.md": "plans", "shared/AGENTS.md": "shared", "pkg/.claude/rules/r.md": "@../../notes.md",
	})
	for link, target := range map[string]string{
		"AGENTS.md": "../private/plans.md", "notes.md": "../private/plans.md", "CLAUDE.md": "../shared/AGENTS.md",
	} {
		if err := os.Symlink(target, filepath.Join(repo, "pkg", link)); err != nil {
			t.Fatal(err)
		}
	}
	p, _ := load(t, workspacetest.At(t, policy.Config{}, filepath.Join(repo, "pkg")))
	if want := []string{"CLAUDE.md", ".claude/rules/r.md"}; !slices.Equal(p.Rules, want) || len(p.Warnings) == 0 {
		t.Errorf("got %q and the warnings %q, want %q", p.Rules, p.Warnings, want)
	}
}

func TestEachKindOfRuleIsFoundBelowTheWorkspace(t *testing.T) {
	t.Parallel()
	p, _ := load(t, workspacetest.New(t, allowAll, map[string]string{
		"a/.github/copilot-instructions.md":        "rule",
		"b/.github/instructions/x.instructions.md": "---\napplyTo: '**'\n---\nrule",
		"c/.config/d/.claude/rules/x.md":           "rule",
		"e/.github/skills/ship/SKILL.md":           skillFile("ship", "Ship."),
	}))
	if len(p.scoped) != 3 || len(p.Skills) != 1 {
		t.Errorf("got %+v and %q", p.scoped, p.Skills)
	}
}

func TestRulesForSomeFiles(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{
		"web/AGENTS.md": "web", "web/ui/.claude/CLAUDE.md": "ui", "vendor/lib/AGENTS.md": "foreign",
		".claude/rules/all.md":                    "general",
		".claude/rules/api/sql.md":                "---\npaths:\n  - \"db/**/*.{sql,ddl}\"\n---\nsql",
		".cursor/rules/ts.mdc":                    "---\ndescription:\nglobs: *.ts, *.{tsx,mts}\nalwaysApply: false\n---\nts",
		".cursor/rules/c.mdc":                     "---\nglobs: [*.c, **/*.h] # C\n---\nc",
		".cursor/rules/on.mdc":                    "---\nalwaysApply: true\n---\non",
		".cursor/rules/manual.mdc":                "---\nalwaysApply: false\n---\nmanual",
		".cursor/rules/perf.mdc":                  "---\ndescription: For slow code\n---\nperf",
		".github/instructions/py.instructions.md": "---\napplyTo: '**/*.py'\n---\npy",
	})
	p, _ := load(t, w)
	if !slices.Equal(p.Rules, []string{".claude/rules/all.md", ".cursor/rules/on.mdc"}) || !slices.Equal(p.Skills, []string{"perf"}) {
		t.Errorf("got %q and %q", p.Rules, p.Skills)
	}
	for arguments, want := range map[string][]string{
		`{"path": "main.go"}`:                          nil,
		`{"path": "a.c"}`:                              {"c"},
		`{"path": "lib/a.h"}`:                          {"c"},
		`{"path": "webby/a.go"}`:                       nil,
		`{"path": "vendor/lib/a.go"}`:                  nil,
		`{"path": "./web/ui/a.tsx"}`:                   {"ts", "web", "ui"},
		`{"path": "` + w.Root() + `/db/a/b.ddl"}`:      {"sql"},
		`{"source": "a.py", "destination": "web/a"}`:   {"py", "web"},
		`{"command": "sed -n 1p 'web/index.html'|wc"}`: {"web"},
		`{"command": "npm test", "cd": "web"}`:         {"web"},
	} {
		var got []string
		for _, text := range p.RulesFor(arguments) {
			got = append(got, strings.Split(text, "\n")[2])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", arguments, got, want)
		}
	}
}

func TestSkills(t *testing.T) {
	t.Parallel()
	w := workspacetest.New(t, allowAll, map[string]string{
		".agents/skills/README.md":            "",
		".agents/skills/bare/SKILL.md":        "# No front matter\n\nMore.",
		".agents/skills/colon/SKILL.md":       skillFile("colon", "Use when: it\n  breaks\nargument-hint: [a] [b]"),
		".agents/skills/copy/SKILL.md":        skillFile("colon", "[beta] Copied."),
		".agents/skills/empty/SKILL.md":       "",
		".agents/skills/manual/SKILL.md":      skillFile("manual", "x\ndisable-model-invocation: true"),
		".agents/skills/nameless/SKILL.md":    "---\ndescription: 'It''s quoted.'\nwhen_to_use: Often.\n---\nBody.",
		".agents/skills/pdf_tools/SKILL.md":   skillFile("PDF Tools", "Loose."),
		".agents/skills/release/SKILL.md":     skillFile("release", ">\n  Cut a\n  release.\nlicense: MIT"),
		".claude/skills/lint/SKILL.md":        "\ufeff" + strings.ReplaceAll(skillFile("lint", "Lint."), "\n", "\r\n"),
		".claude/skills/release/SKILL.md":     skillFile("release", "Shadowed.") + "Otherwise.",
		"web/.claude/skills/release/SKILL.md": skillFile("release", "Deploy."),
	})
	p, _ := load(t, w)
	const want = `
- bare: No front matter
- colon: Use when: it breaks
- copy: [beta] Copied.
- nameless: It's quoted. Often.
- PDF Tools: Loose.
- release: Cut a release.
- lint: Lint.
- web:release: For web/. Deploy.`
	if !strings.HasSuffix(p.Prompt, "skill tool."+want) {
		t.Errorf("the prompt is %s", p.Prompt)
	}
	if len(p.Warnings) != 2 || !strings.Contains(p.Warnings[0], "is empty") || !strings.Contains(p.Warnings[1], "has its name") {
		t.Errorf("the warnings are %q", p.Warnings)
	}

	testenv.WriteFiles(t, w.Root(), map[string]string{".claude/skills/lint/SKILL.md": "rewritten"})
	tool, _ := p.SkillTool()
	wantText(t, call(t, tool, skillInput{"lint"}), "Do lint.\n\n[This skill's own files are in .claude/skills/lint/.]")
	wantParts(t, call(t, tool, skillInput{"pdf_tools"}), false, "Do PDF Tools.")
	wantParts(t, call(t, tool, skillInput{"manual"}), true, "release, lint")
}
