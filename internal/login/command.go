package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"agentrun/agent/model"
)

const (
	commandName    = "api_key_command"
	maxOutputBytes = 64 << 10
	maxLastWords   = 600
)

// Command returns the cache of the keys that a program prints.
func Command(argv []string, timeout time.Duration) *Cache {
	program := Program(argv) // now, before a model can put another on the PATH
	return Shared(commandName, argv, func(ctx context.Context) (*Credential, error) {
		credential, err := runCommand(ctx, program, argv[1:], timeout)
		if err != nil {
			return nil, &model.Error{
				Class:   model.KeyCommand,
				Message: fmt.Sprintf("%s (%s) %v", commandName, filepath.Base(program), err),
				Hint:    "run it by hand: it must print the key and nothing else, without asking for input",
			}
		}
		credential.Source = "the key from " + commandName
		return credential, nil
	})
}

// Program returns the path of a command's program, or its bare name if it isn't installed yet.
func Program(argv []string) string {
	if path, err := exec.LookPath(argv[0]); err == nil {
		return path
	}
	return argv[0]
}

func runCommand(ctx context.Context, program string, args []string, timeout time.Duration) (*Credential, error) {
	// Many programs load code from the current folder, which must not be one that the model writes.
	dir, err := os.MkdirTemp("", "agentrun-key-")
	if err != nil {
		return nil, fmt.Errorf("has no folder to run in: %w", err)
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var stdout, stderr limitedBuffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with no terminal, a prompt fails at once
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // an agent that it leaves running may keep the pipes open
	err = cmd.Run()

	Discover(os.Getenv) // it may have renewed a token file, and its stderr may quote one
	credential, unusable := parseKey(stdout.data, time.Now())
	if unusable == nil {
		Issued.Add(commandName, credential.Key) // even if it then failed
	}
	switch {
	case cmd.Process == nil:
		return nil, fmt.Errorf("did not start: %w", err)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return credential, unusable
	case ctx.Err() != nil:
		return nil, fmt.Errorf("did not finish within %s%s", timeout, lastWords(stderr.data, stdout.data))
	}
	return nil, fmt.Errorf("failed with %w%s", err, lastWords(stderr.data, stdout.data))
}

// limitedBuffer keeps the start of an output: one byte more than the limit, to show that there was more.
type limitedBuffer struct{ data []byte }

func (h *limitedBuffer) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), maxOutputBytes+1-len(h.data))]...)
	return len(p), nil
}

// lastWords returns the last words of stderr. None is cut, since half a secret would escape its mask.
// A long word of stdout may be the key, which "set -x" repeats, so that is left out.
func lastWords(stderr, stdout []byte) string {
	const shortestKey = 12
	text := string(stderr)
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',:=`, r) }
	for word := range strings.FieldsFuncSeq(string(stdout), isSeparator) {
		if len(word) >= shortestKey {
			text = strings.ReplaceAll(text, word, "[secret:"+commandName+"]")
		}
	}
	words := strings.Fields(text)
	if len(stderr) > maxOutputBytes && len(words) > 0 {
		words = words[:len(words)-1]
	}
	first, size := len(words), 0
	for ; first > 0 && size < maxLastWords; first-- {
		size += len(words[first-1]) + 1
	}
	if size == 0 {
		return ""
	}
	return ": " + strings.Join(words[first:], " ")
}

// parseKey reads a bare key, or a token as JSON. Its errors quote nothing, since any of it may be the key.
func parseKey(output []byte, now time.Time) (*Credential, error) {
	if len(output) > maxOutputBytes {
		return nil, fmt.Errorf("printed more than %d KiB", maxOutputBytes>>10)
	}
	output = bytes.TrimSpace(bytes.TrimPrefix(output, []byte("\ufeff")))
	c := &Credential{Key: string(output)}
	if bytes.HasPrefix(output, []byte("{")) {
		var token struct {
			OAuth     string      `json:"access_token"`
			Azure     string      `json:"accessToken"`
			ExpiresIn json.Number `json:"expires_in"`
			ExpiresOn json.Number `json:"expires_on"`
		}
		err := json.Unmarshal(output, &token)
		c.Key = cmp.Or(token.OAuth, token.Azure)
		if err != nil || c.Key == "" {
			return nil, errors.New("printed JSON that is not a token: it needs access_token, and any expiry in seconds")
		}
		if seconds, _ := token.ExpiresOn.Int64(); seconds > 0 {
			c.Expires = time.Unix(seconds, 0)
		} else if left, _ := time.ParseDuration(token.ExpiresIn.String() + "s"); left > 0 {
			c.Expires = now.Add(left)
		}
	}
	switch {
	case c.Key == "":
		return nil, errors.New("printed no key")
	case strings.ContainsFunc(c.Key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("printed more than a key: several words or lines, or characters that no key has")
	case c.Expires.IsZero():
		c.Expires = jwtExpiry(c.Key)
	}
	return c, nil
}

// jwtExpiry returns the end that a JSON Web Token claims, or the zero time for another kind of key.
func jwtExpiry(key string) time.Time {
	parts := strings.Split(key, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct{ Exp float64 }
	payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if json.Unmarshal(payload, &claims) != nil || claims.Exp <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}
