package eval

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// digestOf identifies the content of folders: their names, links, files and executable bits. It is the same on
// any machine. A folder that is missing counts as empty, and a run reports what can't be read.
func digestOf(dirs ...string) string {
	all := sha256.New()
	for i, dir := range dirs {
		files := os.DirFS(dir)
		_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.Name() == ".git" && entry.IsDir(): // no copy has it
				return fs.SkipDir
			case entry.Type() == fs.ModeSymlink:
				target, _ := fs.ReadLink(files, name)
				fmt.Fprintf(all, "%d %q -> %q\n", i, name, target)
			case entry.Type().IsRegular():
				fmt.Fprintf(all, "%d %q %s\n", i, name, describeFile(files, name))
			}
			return nil
		})
	}
	return fmt.Sprintf("%x", all.Sum(nil))
}

// describeFile returns a file's digest, and whether it is executable.
func describeFile(files fs.FS, name string) string {
	file, err := files.Open(name)
	if err != nil {
		return "unreadable"
	}
	defer file.Close()
	content := sha256.New()
	_, _ = io.Copy(content, file)
	info, err := file.Stat()
	return fmt.Sprintf("%x %t", content.Sum(nil), err == nil && info.Mode()&0o100 != 0)
}
