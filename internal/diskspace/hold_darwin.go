package diskspace

// Hold reserves nothing: macOS can't make a file without a name.
func Hold(string) Reserve { return Reserve{} }
