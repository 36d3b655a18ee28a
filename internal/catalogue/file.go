package catalogue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"agentrun/agent/model"
	"agentrun/internal/textfile"
)

// Variable names a file of further models.
const Variable = "AGENTRUN_MODELS"

// maxFileBytes leaves LiteLLM's table room to grow to several times its size.
const maxFileBytes = 32 << 20

// loaded holds a func() (Catalogue, error) for each path, so that a batch reads the file once.
var loaded sync.Map

// Current returns the catalogue, with the file that Variable names. Its models must be of the given providers.
func Current(providers []string) (Catalogue, error) {
	path := os.Getenv(Variable)
	if path == "" {
		return Catalogue{}, nil
	}
	load, _ := loaded.LoadOrStore(path, sync.OnceValues(func() (Catalogue, error) {
		added, err := readFile(path, providers)
		if err != nil {
			return Catalogue{}, fmt.Errorf("cannot use %s (%s): %w", Variable, path, err)
		}
		return Catalogue{added}, nil
	}))
	return load.(func() (Catalogue, error))()
}

// addition is a model in a user's file. Its keys are those of a task's model.
type addition struct {
	Window    tokens `yaml:"context_window"`
	MaxOutput tokens `yaml:"max_output_tokens"`
	Price     *struct {
		Input          *float64 `yaml:"input"`
		CachedInput    *float64 `yaml:"cached_input"`
		CacheWrite     *float64 `yaml:"cache_write"`
		HourCacheWrite *float64 `yaml:"cache_write_1h"`
		Output         *float64 `yaml:"output"`
	} `yaml:"price"`
	Retires   *string `yaml:"retires"`
	Successor string  `yaml:"successor"`
}

// tokens is a whole number. Into a plain int, the decoder would read 1.5 as 1.
type tokens int

// UnmarshalYAML implements yaml.Unmarshaler.
func (t *tokens) UnmarshalYAML(node *yaml.Node) error {
	var number float64
	if node.Decode(&number) == nil && number != math.Trunc(number) {
		return fmt.Errorf("line %d: %s is not a whole number of tokens", node.Line, node.Value)
	}
	return node.Decode((*int)(t))
}

func readFile(path string, providers []string) (map[string]Model, error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, errors.Unwrap(err) // The caller names the path.
	}
	if bytes.Contains(data, []byte(`"litellm_provider"`)) {
		return readLiteLLM(data)
	}

	var additions map[string]addition
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&additions); err != nil && !errors.Is(err, io.EOF) {
		return nil, plainYAMLError(err)
	}
	var more map[string]addition
	if err := decoder.Decode(&more); len(more) > 0 || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it holds a second YAML document: take out the --- between the models")
	}
	models := map[string]Model{}
	for _, id := range slices.Sorted(maps.Keys(additions)) {
		provider, name, _ := strings.Cut(id, "/")
		if name == "" || !slices.Contains(providers, provider) {
			return nil, fmt.Errorf("%q is not PROVIDER/NAME, with one of %s", id, strings.Join(providers, ", "))
		}
		models[id], err = additions[id].over(Catalogue{}.Find(provider, name), id)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
	}
	return models, nil
}

// plainYAMLError keeps the first fault, without the names of Go's types.
func plainYAMLError(err error) error {
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return err
	}
	text := regexp.MustCompile(`field (\S+) not found in type .*`).ReplaceAllString(mismatch.Errors[0], "unknown key $1")
	text = regexp.MustCompile(`cannot unmarshal .*`).ReplaceAllString(text, "the value is of the wrong kind")
	return errors.New(text)
}

// over lays the addition over what is already known of the model.
func (a addition) over(m Model, id string) (Model, error) {
	m.ID, m.Window, m.MaxOutput = id, cmp.Or(int(a.Window), m.Window), cmp.Or(int(a.MaxOutput), m.MaxOutput)
	m.Retires, m.Successor = *cmp.Or(a.Retires, &m.Retires), cmp.Or(a.Successor, m.Successor)
	m.Traits = slices.DeleteFunc(m.Traits, func(trait Trait) bool { return trait == Unlisted })
	switch p := a.Price; {
	case m.Window < 0 || m.MaxOutput < 0:
		return m, errors.New("a number of tokens is negative")
	case m.Retires != "" && !isDate(m.Retires):
		return m, errors.New("retires is not a date such as 2030-01-31")
	case p == nil:
	case p.Input == nil || p.Output == nil:
		return m, errors.New("price needs input and output")
	default:
		set := &model.Price{
			Input: *p.Input, CachedInput: *cmp.Or(p.CachedInput, p.Input), Output: *p.Output,
			CacheWrite: *cmp.Or(p.CacheWrite, p.Input), HourCacheWrite: *cmp.Or(p.HourCacheWrite, p.CacheWrite, p.Input),
		}
		for _, price := range []float64{set.Input, set.CachedInput, set.CacheWrite, set.HourCacheWrite, set.Output} {
			if price < 0 || math.IsNaN(price) || math.IsInf(price, 0) {
				return m, fmt.Errorf("%g is not a price in USD per million tokens", price)
			}
		}
		m.Price = set
	}
	return m, nil
}
