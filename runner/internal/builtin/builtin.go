// Package builtin is the table of agentrun's own tools: what a task needs for each, and how each is made and shown.
package builtin

import (
	"slices"

	"agentrun/policy"
	"agentrun/tools"
	"agentrun/tools/workspace"
)

// Tool is a row of the table.
type Tool struct {
	Name    string
	Needs   policy.Kind // what the policy must be able to allow, or ""
	Section string      // the key that must be in the task, or ""
	Profile string      // the smallest profile that holds it, or ""
	Verb    string      // its kind in the Agent Client Protocol, or "" for other
	// ShowsFile is set if the model knows a file's content after a call on it.
	ShowsFile bool
	// New makes it. It is nil for a tool that takes more than a workspace, which its own package then makes.
	New func(*workspace.Workspace) tools.Tool
}

// Tools is in the order in which a model is offered them.
var Tools = []Tool{
	{Name: "read_file", Needs: policy.Read, Profile: "ask", Verb: "read", ShowsFile: true, New: tools.ReadFile},
	{Name: "list_directory", Needs: policy.Read, Profile: "ask", Verb: "read", New: tools.ListDirectory},
	{Name: "find_path", Needs: policy.Read, Profile: "ask", Verb: "search", New: tools.FindPath},
	{Name: "grep", Needs: policy.Read, Profile: "ask", Verb: "search", New: tools.Grep},
	{Name: "edit_file", Needs: policy.Write, Profile: "write", Verb: "edit", ShowsFile: true, New: tools.EditFile},
	{Name: "write_file", Needs: policy.Write, Profile: "write", Verb: "edit", ShowsFile: true, New: tools.WriteFile},
	{Name: "delete_path", Needs: policy.Write, Profile: "write", Verb: "delete", New: tools.DeletePath},
	{Name: "move_path", Needs: policy.Write, Profile: "write", Verb: "move", New: tools.MovePath},
	{Name: "terminal", Needs: policy.Terminal, Profile: "write", Verb: "execute", New: tools.Terminal},
	{Name: "fetch", Needs: policy.Fetch, Verb: "fetch", New: tools.Fetch},
	{Name: "web_search", Section: "web_search", Verb: "fetch"},
	{Name: "diagnostics", Needs: policy.Read, Section: "lsp", Verb: "read"},
	{Name: "go_to_definition", Needs: policy.Read, Section: "lsp", Verb: "search"},
	{Name: "find_references", Needs: policy.Read, Section: "lsp", Verb: "search"},
	{Name: "rename_symbol", Needs: policy.Write, Section: "lsp", Verb: "edit"},
	{Name: "skill", Verb: "read"},
	{Name: "spawn_agent"},
	{Name: "give_up"},
	{Name: "submit_result", Section: "output_schema"},
}

// Find returns the row of a name. For any other name it returns the zero Tool.
func Find(name string) (Tool, bool) {
	if i := slices.IndexFunc(Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return Tools[i], true
	}
	return Tool{}, false
}
