package wire

import "agentrun/agent/model"

// Encode returns the body that Stream would send.
func (c *Client) Encode(req model.Request) ([]byte, error) { return c.Format.Encode(c.prepare(req)) }
