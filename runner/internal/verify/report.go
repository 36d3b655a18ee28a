package verify

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/secret"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/verify/testreport"
	"agentrun/tools/workspace"
)

const reportsVariable = "AGENTRUN_REPORTS"

// reportSource is where one run of a check leaves its report.
type reportSource struct {
	fork    *checkout.Fork
	mask    *secret.Masker
	setting string // as the task spells it
	dir     string // the value of $AGENTRUN_REPORTS

	stdout *boundedBuffer         // for report: stdout
	glob   string                 // for any other setting
	inDir  bool                   // the glob is of dir, and not of the workspace
	stale  map[string]os.FileInfo // what the glob matched before the check
}

// expectReport gives the command an empty folder for reports, and sees to it that no earlier report passes for its own.
func (s *session) expectReport(setting string, cmd *workspace.Command) (*reportSource, error) {
	dir, err := os.MkdirTemp(s.fork.TempDir(), "reports-")
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, reportsVariable+"="+dir)
	source := &reportSource{fork: s.fork, mask: s.checkout.Outputs().Mask, setting: setting, dir: dir}
	unbraced := strings.Replace(setting, "${"+reportsVariable+"}", "$"+reportsVariable, 1)
	source.glob, source.inDir = strings.CutPrefix(unbraced, "$"+reportsVariable+"/")
	source.glob = strings.TrimPrefix(source.glob, "./")
	switch {
	case setting == "stdout":
		source.stdout = &boundedBuffer{}
		cmd.Tee = source.stdout
	case setting != "" && !source.inDir:
		err = source.clearStale()
	}
	return source, err
}

// clearStale removes the old reports that are ignored, or Gradle would see no reason to run its tests again.
func (r *reportSource) clearStale() error {
	r.stale = map[string]os.FileInfo{}
	var removals []layer.Edit
	for _, name := range r.fork.Glob(r.glob) {
		if r.fork.Ignored(name) {
			removals = append(removals, layer.Edit{Path: name, Ignored: true})
		} else if info, err := os.Lstat(r.fork.Locate(name)); err == nil {
			r.stale[name] = info
		}
	}
	return r.fork.Edit(removals)
}

// read joins the reports. With an error, what it returns is fit to be shown, but not to be compared.
func (r *reportSource) read() (testreport.Report, error) {
	if r.stdout != nil {
		return r.parse(r.stdout.data)
	}
	files := r.files()
	if len(files) == 0 {
		return testreport.Report{}, fmt.Errorf("the check wrote no report that matches %s", r.setting)
	}
	all := testreport.Report{Gaps: map[string]testreport.Gap{}}
	room, recognised := int64(testreport.MaxSize), false
	var unrecognised error
	for _, file := range files {
		data, _, err := fspath.ReadRegular(file, syscall.O_NOFOLLOW, room)
		room -= int64(len(data))
		if errors.Is(err, fs.ErrInvalid) { // the glob matched only regular files
			return all, fmt.Errorf("the reports that match %s are larger than %d MiB: split the check in several",
				r.setting, testreport.MaxSize>>20)
		}
		var report testreport.Report
		if err == nil {
			report, err = r.parse(data)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", filepath.Base(file), err)
		}
		if errors.Is(err, testreport.ErrNoReport) { // a glob may also match a tool's summary or log
			unrecognised = err
			continue
		}
		all.Tests, all.Text, recognised = append(all.Tests, report.Tests...), all.Text+report.Text, true
		all.Broken = all.Broken || report.Broken
		maps.Copy(all.Gaps, report.Gaps)
		if err != nil {
			return all, err
		}
	}
	if !recognised {
		return all, unrecognised
	}
	return all, nil
}

// files returns the paths of the reports that this run of the check wrote.
func (r *reportSource) files() (paths []string) {
	if r.inDir {
		for _, name := range checkout.GlobFiles(r.dir, r.glob) {
			paths = append(paths, filepath.Join(r.dir, name))
		}
		return paths
	}
	for _, name := range r.fork.Glob(r.glob) {
		path := r.fork.Locate(name)
		now, err := os.Lstat(path)
		if old := r.stale[name]; err == nil && (old == nil || !old.ModTime().Equal(now.ModTime())) {
			paths = append(paths, path)
		}
	}
	return paths
}

// parse leaves out the workspace's path, which differs between a copy and its original.
func (r *reportSource) parse(data []byte) (testreport.Report, error) {
	if len(data) <= testreport.MaxSize {
		data = bytes.ReplaceAll(data, []byte(r.fork.Root()+"/"), nil)
	}
	return testreport.Parse(data, r.mask)
}

// boundedBuffer keeps one byte more than a report may have, so that its reader can tell that it is too large.
type boundedBuffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p[:min(len(p), testreport.MaxSize+1-len(b.data))]...)
	return len(p), nil
}
