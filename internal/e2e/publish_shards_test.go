package e2e_test

import (
	"path/filepath"
	"slices"
	"testing"

	"agentrun/internal/forgetest"
	"agentrun/internal/testenv"
)

func TestShardsPublishEachItemOnce(t *testing.T) {
	t.Parallel()
	s := newForgeSite(t, forgetest.GitHub(t), "shards")
	testenv.WriteFiles(t, s.Home, map[string]string{"items.csv": "id\na\nb\nc\n"})
	items, out := filepath.Join(s.Home, "items.csv"), filepath.Join(s.Home, "out")
	s.Run(t, 0, "batch", s.task, "--items", items, "--out", out, "--sandbox=none")
	var ids []string
	for _, shard := range []string{"1/2", "2/2"} {
		printed, err := s.Command("publish", out, "--task", s.task, "--items", items, "--shard", shard, "--json").Output()
		if err != nil {
			t.Fatalf("shard %s: %v\n%s", shard, err, printed)
		}
		for _, outcome := range publishedLines(t, string(printed)) {
			ids = append(ids, outcome.ID)
		}
	}
	if slices.Sort(ids); !slices.Equal(ids, []string{"a", "b", "c"}) {
		t.Errorf("the shards published %q", ids)
	}
}
