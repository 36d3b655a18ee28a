// Package wire is what the wire formats share: one HTTP attempt, server-sent
// events, the sorting of failures, and a history that every server accepts.
package wire

import (
	"context"
	"errors"
	"io"

	"agentrun/agent/model"
	"agentrun/internal/login"
)

// Format is one provider API.
type Format interface {
	// ValidID reports whether the API takes this call id. All take nine letters and digits.
	ValidID(id string) bool
	// Send sends a request whose history has been prepared.
	Send(x *Exchange, req model.Request) (Events, error)
	// Decoder returns a reader of one reply.
	Decoder(reply *Builder) Decoder
}

// Events returns the data of a stream's next event, or io.EOF. It is valid until the next call.
type Events func() ([]byte, error)

// Decoder feeds a stream's events to a Builder.
type Decoder interface {
	Event(data []byte) error
	// Opaque returns what must go back with the reply, ready for json.Marshal, or nil.
	Opaque() any
}

// Client is a model.Client for one model behind one endpoint.
type Client struct {
	Endpoint Endpoint
	Format   Format
	Origin   string // provider, API and model: who may get opaque data back
	NoImages bool   // the model is known to take none

	rejected rejections
}

// maxRenewals bounds how many credentials one request may see run out.
const maxRenewals = 3

// Stream implements model.Client. If the server refuses a credential that can be renewed, it sends the request again.
func (c *Client) Stream(ctx context.Context, req model.Request, on func(model.Chunk)) (model.Reply, error) {
	cache := c.Endpoint.Credentials
	if cache == nil {
		return c.send(ctx, req, on, nil)
	}
	credential, err := cache.Get(ctx, nil)
	if err != nil {
		return model.Reply{}, err
	}
	for renewals := 0; ; renewals++ {
		reply, err := c.send(ctx, req, on, credential)
		failure, ok := errors.AsType[*model.Error](err)
		if !ok || failure.Class != model.Auth || reply.Received > 0 {
			return reply, err
		}
		// A new credential that no server has taken is wrong rather than old.
		if renewals == maxRenewals || renewals > 0 && !credential.Accepted.Load() {
			return reply, failure
		}
		refused := credential
		credential, err = cache.Get(ctx, refused)
		if err != nil {
			return reply, err
		}
		if credential.Key == refused.Key && credential.SessionToken == refused.SessionToken {
			return reply, failure
		}
	}
}

func (c *Client) send(
	ctx context.Context, req model.Request, on func(model.Chunk), credential *login.Credential,
) (reply model.Reply, err error) {
	prepared, builder := c.prepare(req), NewBuilder(req, on)
	x := newExchange(ctx, &c.Endpoint, credential)
	defer x.close()
	next, err := c.Format.Send(x, prepared)
	if err == nil {
		reply, err = Decode(c.Format, c.Origin, builder, next, x.progress)
	}
	if err == nil {
		return reply, nil
	}
	partial := model.Reply{Usage: builder.Usage, Received: builder.Received()}
	if ctx.Err() != nil {
		return partial, ctx.Err()
	}
	explained := x.explain(err)
	if _, answered := errors.AsType[*Failure](err); answered {
		explained = c.rejected.learn(explained, prepared.Messages)
	}
	return partial, explained
}

// Decode reads a stream to its end. It calls progress after each event that added to the reply.
func Decode(
	format Format, origin string, builder *Builder, next Events, progress func(finished bool),
) (model.Reply, error) {
	decoder := format.Decoder(builder)
	for !builder.Closed {
		data, err := next()
		if err != nil {
			if builder.Stop != "" {
				break // only the usage can be missing
			}
			if errors.Is(err, io.EOF) {
				err = errUnfinished
			}
			return model.Reply{}, err
		}
		size, stop := builder.size, builder.Stop
		if err := decoder.Event(data); err != nil {
			return model.Reply{}, err
		}
		if builder.size > maxReplyBytes || len(builder.calls) > maxCalls {
			return model.Reply{}, errTooLarge
		}
		if builder.size != size || stop == "" && builder.Stop != "" {
			progress(builder.Stop != "")
		}
	}
	return builder.reply(origin, decoder.Opaque())
}
