package checkpoint

import (
	"context"
	"errors"

	"agentrun/internal/event"
)

type Copied struct {
	Dir      string
	Borrowed []string
}
type Plan struct{}

var ErrUnsafe, ErrConflict = errors.New("unsafe patch"), errors.New("conflict")

func (t *Tracker) CopyBaseline(context.Context, string) (Copied, error) {
	return Copied{}, errors.ErrUnsupported
}
func Copy(ctx context.Context, src, dst string) (Copied, error) {
	return Copied{}, errors.ErrUnsupported
}
func Clone(ctx context.Context, url, ref, dst string) (Copied, error) {
	return Copied{}, errors.ErrUnsupported
}
func ReadPatch(patch []byte, dir string) (*Plan, error) { return nil, errors.ErrUnsupported }
func (p *Plan) Changes() []event.Change                 { return nil }
func (p *Plan) Apply() error                            { return errors.ErrUnsupported }
