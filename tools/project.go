package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"agentrun/tools/internal/chars"
	"agentrun/tools/workspace"
)

const maxRulesBytes = 32 << 10

// ruleFiles are in order of preference: only the first one found is used.
var ruleFiles = []string{"AGENTS.md", "CLAUDE.md", ".rules", ".cursorrules", ".github/copilot-instructions.md"}

// Project is what the workspace's own files tell the model.
type Project struct {
	Prompt        string   // for the system prompt; empty if there is nothing
	Rules, Skills []string // the rule file's path and the skills' names, for the log
	Warnings      []string

	skills []skill
}

// LoadProject reads the project's rules and skills, as far as the policy allows.
// They are read once, so that the model can't rewrite its own instructions.
func LoadProject(ctx context.Context, w *workspace.Workspace) (Project, error) {
	var p Project
	rules := p.loadRules(ctx, w)
	p.loadSkills(ctx, w)
	p.Prompt = strings.TrimSpace(rules + "\n\n" + p.skillsPrompt())
	return p, ctx.Err()
}

func (p *Project) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Project) loadRules(ctx context.Context, w *workspace.Workspace) string {
	for _, name := range ruleFiles {
		if _, ok := offered(w, name); !ok {
			continue
		}
		text, cut, err := readText(ctx, w, name, maxRulesBytes)
		if err != nil {
			p.warn("the project's rules were not loaded: %v", err)
		}
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if cut {
			p.warn("%s is over the limit of %s, so the model gets only its start", name, showSize(maxRulesBytes))
			text += fmt.Sprintf("\n[%s is cut here. read_file shows the rest.]", name)
		}
		p.Rules = []string{name}
		return fmt.Sprintf("The project's rules, from %s. Follow them unless the task says otherwise.\n<project_rules>\n%s\n</project_rules>", name, text)
	}
	return ""
}

// exists keeps the cost of a project without rules to a few system calls, and the log free of them.
func exists(w *workspace.Workspace, name string) bool {
	_, err := os.Lstat(filepath.Join(w.Root(), name))
	return err == nil
}

// offered resolves a file that exists and may be read. It logs no denial: the model asked for nothing.
func offered(w *workspace.Workspace, name string) (string, bool) {
	if !exists(w, name) {
		return "", false
	}
	return w.Readable(name)
}

// readText returns the start of a text file, masked, with LF endings.
func readText(ctx context.Context, w *workspace.Workspace, name string, limit int) (text string, cut bool, err error) {
	file, err := w.Open(ctx, name)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	content := bufio.NewReader(file)
	enc, bom := chars.DetectAt(file, int64(limit))
	if enc == chars.Binary {
		return "", false, errors.New(name + " is not text")
	}
	_, _ = content.Discard(bom)
	data, err := io.ReadAll(io.LimitReader(enc.Reader(content), int64(limit)+1))
	var masked bytes.Buffer
	stream := w.Masker().Writer(&masked)
	_, _ = stream.Write(data) // a Buffer takes everything
	if cut = len(data) > limit; cut {
		// The stream stays open, and so holds back a secret that the limit fell within.
		masked.Truncate(len(bytes.TrimRightFunc(masked.Bytes(), func(r rune) bool { return r == utf8.RuneError })))
	} else {
		_ = stream.Close()
	}
	return strings.ReplaceAll(chars.String(masked.Bytes()), "\r\n", "\n"), cut, err
}
