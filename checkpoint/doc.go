// Package checkpoint records what a run changes in a folder, and makes patches, rollbacks and copies from that.
//
// A [Tracker] follows one workspace through a run. Each step that may change files is an action:
//
//	Begin    scans, and takes whatever has changed for other people's work
//	(the caller edits files or runs a command)
//	Changes  scans again, and returns what the action did
//	Undo     puts back the changes that the caller refuses
//	Commit   saves the others as a checkpoint
//
// A Tracker holds two things in memory. The view is the workspace as the last scan saw it. The history is what
// the run did to each path, folded from the checkpoints. On disk it has three places:
//
//   - The store holds the checkpoints. It is part of the run folder, and may be uploaded.
//   - The private folder holds a journal of the view, and copies of the files that git can't give back.
//     It stays on this machine, and goes when the run ends.
//   - The kept folder holds the last copies of things. It stays on this machine until the run is pruned.
//
// Nobody can tell who wrote a file during an action, so content is deleted or overwritten only once a copy of it
// is known to exist. Anything else is moved out of the workspace, and [Tracker.Shelve] says where it went.
//
// The rest needs no Tracker: [ReadPatch] checks and applies a patch that is not trusted, [Copy] and [Clone] make
// a workspace, and [List], [PatchOf] and [Fork] read a store.
package checkpoint
