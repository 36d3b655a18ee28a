package event

import "encoding/json"

// Attempt is one of a run's attempts, when it has stopped. A later event of the same number replaces it.
type Attempt struct {
	Number     int    `json:"number"` // from 1; its own run folder is attempts/NUMBER
	Model      string `json:"model"`
	Status     Status `json:"status"`
	ReasonCode string `json:"reason_code"`
	Steps      int    `json:"steps"`
	Usage      Usage  `json:"usage"`
	Chosen     bool   `json:"chosen,omitempty"` // the run has taken its patch
}

// AttemptChosen says whose patch the run takes: the winner's, or the nearest miss.
type AttemptChosen struct {
	Number  int             `json:"number"`
	Message string          `json:"message"`
	Output  json.RawMessage `json:"output,omitempty"`
	Denials []Denial        `json:"denials,omitempty"`
}

func (*Attempt) Type() string       { return "attempt" }
func (*AttemptChosen) Type() string { return "attempt_chosen" }
