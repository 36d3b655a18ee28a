package runner

import (
	"agentrun/internal/layer"
	"agentrun/internal/secret"
	"agentrun/internal/spool"
)

// These name the internal types that the lower packages, such as agent and tools/workspace, take and return.
// Running a task needs none of them. The events and the result are in package runner/event.
type (
	Masker       = secret.Masker // replaces secrets with [secret:NAME]; nil masks nothing
	Secret       = secret.Secret
	SecretLedger = secret.Ledger
	OutputStore  = spool.Store // cuts long output for the model, and keeps the whole of it in a folder
	OutputSpool  = spool.Spool
	Output       = spool.Output
	FileEdit     = layer.Edit
)

// NewMasker returns a masker for the secrets, and the names of those that are too short to mask safely.
func NewMasker(secrets ...Secret) (mask *Masker, tooShort []string) { return secret.New(secrets...) }
