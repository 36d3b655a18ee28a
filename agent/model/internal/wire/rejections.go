package wire

import (
	"hash/maphash"
	"strings"
	"sync"

	"agentrun/agent/model"
)

// rejections remembers the images and opaque data that a server rejected. A run
// can do without either, so later requests leave them out instead of failing for good.
type rejections struct{ hashes sync.Map }

var hashSeed = maphash.MakeSeed()

func (r *rejections) add(data []byte) { r.hashes.Store(maphash.Bytes(hashSeed, data), true) }

func (r *rejections) has(data []byte) bool {
	_, rejected := r.hashes.Load(maphash.Bytes(hashSeed, data))
	return rejected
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
