package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"agentrun/agent/model"
)

type capture struct{ body []byte }

func (c *capture) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	c.body, err = io.ReadAll(req.Body)
	return nil, errors.Join(err, errors.ErrUnsupported)
}

// Encode returns the body that Stream sends.
func (c *Client) Encode(req model.Request) ([]byte, error) {
	var sent capture
	c.Endpoint = Endpoint{URL: &url.URL{Path: "/"}, HTTP: &http.Client{Transport: &sent}, IdleTimeout: time.Minute}
	if _, err := c.Stream(context.Background(), req, nil); sent.body == nil {
		return nil, err
	}
	return sent.body, nil
}
