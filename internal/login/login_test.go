package login

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"agentrun/agent/model"
)

// source takes a second to issue a key that lasts an hour.
type source struct {
	fetches int
	broken  bool
}

func (s *source) cache() *Cache {
	return &Cache{name: "TEST", lock: make(chan struct{}, 1), fetch: func(ctx context.Context) (*Credential, error) {
		s.fetches++
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		if s.broken || ctx.Err() != nil {
			return nil, &model.Error{Class: model.KeyCommand, Message: "broken"}
		}
		return &Credential{Key: fmt.Sprint(s.fetches), Expires: time.Now().Add(time.Hour)}, nil
	}}
}

func TestKeeperRenewsOnceForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s source
		cache := s.cache()
		crowd := func(refused *Credential, want string, fetches int) {
			t.Helper()
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() {
					c, err := cache.Get(t.Context(), refused)
					if err == nil && c.Key != want || err != nil && err.Error() != want {
						t.Errorf("got %v, %v, want %s", c, err, want)
					}
				})
			}
			if callers.Wait(); s.fetches != fetches {
				t.Fatalf("%d fetches, want %d", s.fetches, fetches)
			}
		}
		crowd(nil, "1", 1)
		time.Sleep(54 * time.Minute)
		crowd(nil, "1", 1)
		time.Sleep(2 * time.Minute)
		crowd(nil, "2", 2)
		crowd(cache.current, "3", 3)

		s.broken = true
		time.Sleep(56 * time.Minute)
		crowd(nil, "3", 4) // the old key still serves
		time.Sleep(5 * time.Minute)
		crowd(nil, "broken", 5)
		s.broken = false
		time.Sleep(time.Second)
		crowd(nil, "6", 6)
	})
}

func TestOneCallerLeavingFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := new(source).cache()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		go func() {
			if _, err := cache.Get(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the caller that left got %v", err)
			}
		}()
		synctest.Wait()
		if _, err := cache.Get(t.Context(), nil); err != nil {
			t.Error(err)
		}
	})
}

func TestParseKey(t *testing.T) {
	now := time.Unix(1000, 0)
	jwt := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":5000}`)) + ".sig"
	for output, want := range map[string]string{
		"\ufeffkey\r\n": "key never",
		"a.b.c":         "a.b.c never",
		jwt + "\n":      jwt + " 5000",
		`{"access_token": "key", "expires_in": 60}`:                           "key 1060",
		`{"access_token": "key", "expires_in": "60"}`:                         "key 1060",
		`{"accessToken": "key", "expiresOn": "tomorrow", "expires_on": 7000}`: "key 7000",
		`{"key": "hush"}`:                     "printed JSON that is not a token",
		"\n":                                  "printed no key",
		"Signed in.\nhush":                    "printed more than a key",
		strings.Repeat("x", maxOutputBytes+1): "printed more than 64 KiB",
	} {
		var got string
		switch c, err := parseKey([]byte(output), now); {
		case err != nil:
			got = err.Error()
		case c.Expires.IsZero():
			got = c.Key + " never"
		default:
			got = fmt.Sprint(c.Key, " ", c.Expires.Unix())
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%.40q: got %q, want %q", output, got, want)
		}
	}
}
