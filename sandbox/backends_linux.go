package sandbox

func nativeBackends() []backend { return []backend{&bubblewrap{}, &landlock{}} }

// selfPath leads to this very program, even if a command has replaced its file.
func selfPath() string { return "/proc/self/exe" }
