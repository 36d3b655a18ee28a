//go:build live

package live

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	ggufFile = flag.String("gguf", "", "run the model in this GGUF `file`, with its own template")
	ggufRepo = flag.String("hf", "", "run the model in this Hugging Face GGUF repository, as `OWNER/NAME[:QUANT]`")
	size     = flag.String("smollm2", "360M", "with neither -gguf nor -hf, run SmolLM2 of this `size`: 360M or 1.7B")
)

// modelArgs fetches the chosen model if need be, and returns the server's arguments for it.
func modelArgs(t *testing.T) []string {
	t.Helper()
	switch {
	case *ggufFile != "" && *ggufRepo != "":
		t.Fatal("-gguf and -hf each name a model: give one")
	case *ggufFile != "":
		return []string{"--model", *ggufFile}
	case *ggufRepo != "":
		return []string{"--hf-repo", *ggufRepo}
	}
	return []string{"--model", converted(t, "SmolLM2-"+*size+"-Instruct"), "--chat-template-file", "smollm2.jinja"}
}

// converted returns the GGUF file of one of HuggingFaceTB's models, which it makes if need be.
func converted(t *testing.T, name string) string {
	t.Helper()
	file, venv := cached(t, name+"-Q8_0.gguf"), cached(t, "venv")
	if _, err := os.Stat(file); err != nil {
		python := filepath.Join(venv, "bin", "python")
		fetch(t, "python3", "-m", "venv", venv)
		fetch(t, python, "-m", "pip", "install", "--quiet", "gguf==0.19.0", "huggingface_hub==2.8.0")
		fetch(t, python, "convert.py", "HuggingFaceTB/"+name, file)
	}
	return file
}

// installed finds a program, or else installs the CPU build of conda-forge's package that holds it.
func installed(t *testing.T, program, pkg string) string {
	t.Helper()
	prefix := cached(t, pkg)
	own := filepath.Join(prefix, "bin", program)
	onPath, _ := exec.LookPath(program)
	inCache, _ := exec.LookPath(own)
	if found := cmp.Or(onPath, inCache); found != "" {
		return found
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Fatalf("neither %s nor micromamba is on PATH: install one, as docs/live-test.md says", program)
	}
	fetch(t, "micromamba", "create", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", pkg+"=*=cpu*")
	return own
}

// cached returns the path of something that is kept between runs.
func cached(t *testing.T, name string) string {
	t.Helper()
	dir, err := os.UserCacheDir()
	if err == nil {
		dir = filepath.Join(dir, "agentrun-live")
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

func fetch(t *testing.T, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	t.Log(cmd)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
