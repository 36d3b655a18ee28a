package wire

import (
	"hash/maphash"
	"strings"
	"sync"

	"agentrun/agent/model"
)

// rejections remembers the images and opaque data that a server rejected. A run
// can do without either, so later requests leave them out instead of failing for good.
type rejections struct {
	mu     sync.RWMutex
	seed   maphash.Seed
	hashes map[uint64]bool
}

func (r *rejections) has(data []byte) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.hashes) > 0 && r.hashes[maphash.Bytes(r.seed, data)]
}

func (r *rejections) add(data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hashes == nil {
		r.seed, r.hashes = maphash.MakeSeed(), map[uint64]bool{}
	}
	r.hashes[maphash.Bytes(r.seed, data)] = true
}

// learn makes a failure transient if it blames something that the next attempt can leave out.
func (r *rejections) learn(err *model.Error, sent []model.Message) *model.Error {
	_, words, _ := strings.Cut(strings.ToLower(err.Message), ": ") // past the server's address
	// llama.cpp and Ollama refuse images with a 500.
	if err.Class != model.Rejected && (err.Class != model.Unavailable || !ContainsAny(words, "support", "image input")) {
		return err
	}
	images := ContainsAny(words, "image", "multimodal", "multi-modal", "vision model",
		"support vision", "content must be a string", "should be 'input text'")
	opaque := err.Class == model.Rejected && ContainsAny(words,
		"signature", "bound to a different conversation", "encrypted content", "encrypted_content",
		"'reasoning'", "reasoning_content", "`thinking`")

	var dropped string
	for _, m := range sent {
		if opaque && m.Opaque != nil {
			r.add(m.Opaque.Data)
			dropped = "earlier reasoning"
		}
		for _, image := range m.Images {
			if images {
				r.add(image.Data)
				dropped = "images"
			}
		}
	}
	if dropped == "" {
		return err
	}
	return &model.Error{Class: model.Broken, Message: err.Message + " (the next attempt leaves out the " + dropped + ")"}
}
