package batch

import (
	"fmt"
	"syscall"

	"agentrun/runner/task"
)

// A run with a sandbox, a proxy and a copy for its checks was measured to hold about 40 descriptors at its peak.
// The rest is room for its connections.
const (
	filesOfBatch  = 24
	filesOfItem   = 56
	filesOfServer = 8 // an MCP or language server, or an agent
)

// fitJobs lowers Jobs to what the limit on open files has room for, since all the items share one process.
func (b *batch) fitJobs(jobs []job) {
	var limit syscall.Rlimit // Go has raised it as far as it may
	if len(jobs) == 0 || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	t, err := b.bind(jobs[0].item) // variables don't change which servers a task has
	if err != nil {
		t = &task.Task{}
	}
	servers := len(t.MCP) + len(t.LSP)
	if t.Agent != nil {
		servers++
	}
	each, wanted := filesOfItem+servers*filesOfServer, min(b.Jobs, len(jobs))
	room := max((int(min(limit.Cur, 1<<30))-filesOfBatch)/each, 1)
	if room < wanted {
		b.Progress.Note(fmt.Sprintf("the limit of %d open files has room for %d at a time; %d would need ulimit -n %d",
			limit.Cur, room, wanted, filesOfBatch+wanted*each))
		b.Jobs = room
	}
}
