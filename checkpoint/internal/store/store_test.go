package store

import (
	"reflect"
	"testing"
)

func FuzzRecord(f *testing.F) {
	state := State{Mode: 0o100644, ID: BlobID(nil), Size: 7, Lost: true}
	f.Add(Record{
		ID: 3, Label: "a\n\n\"b\"", Changes: []Change{{Path: "d/\xe9 \n", After: state, EOL: "auto", Unpatchable: "why not"}},
		Folders: []FolderChange{{Path: "d", After: 0o40755}},
	}.message())
	f.Fuzz(func(t *testing.T, message string) {
		if record, err := parseRecord(message); err == nil {
			if again, err := parseRecord(record.message()); err != nil || !reflect.DeepEqual(again, record) {
				t.Fatalf("%+v is read back as %+v, %v", record, again, err)
			}
		}
	})
}

func TestPendingIsWholeOrAbsent(t *testing.T) {
	s, err := Create(t.TempDir(), Base{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, want := range []Intent{{"a long\nlabel", []string{"a", "b\n\n"}, 1, 2}, {"short", nil, 3, 4}} {
		if err := s.SetPending(want); err != nil || !reflect.DeepEqual(s.Pending(), &want) {
			t.Fatalf("Pending = %+v, %v", s.Pending(), err)
		}
	}
	before := s.LastHeartbeat().UnixNano()
	if s.Heartbeat(); before != 3 || s.LastHeartbeat().UnixNano() <= before || s.Pending() == nil {
		t.Fatalf("the heartbeat went from %d to %v, and Pending = %+v", before, s.LastHeartbeat(), s.Pending())
	}
	if err := s.Append(Record{ID: 1}); err != nil || s.Pending() != nil {
		t.Fatalf("after a commit, Pending = %+v, %v", s.Pending(), err)
	}
	if err := s.SetPending(Intent{Label: "torn"}); err != nil {
		t.Fatal(err)
	}
	if _, err := s.pending.WriteAt([]byte("x"), 55); err != nil || s.Pending() != nil {
		t.Fatalf("after damage, Pending = %+v, %v", s.Pending(), err)
	}
}
