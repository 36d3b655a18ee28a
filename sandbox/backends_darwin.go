package sandbox

func nativeBackends() []backend { return []backend{seatbelt{}} }

func selfPath() string { return executable() }
