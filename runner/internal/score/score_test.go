package score

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"agentrun/internal/event"
)

func TestSignTestAgreesWithExactArithmetic(t *testing.T) {
	check := func(wins, losses int) {
		n, uneven := int64(wins+losses), new(big.Int)
		for k := range n + 1 {
			if min(k, n-k) <= int64(min(wins, losses)) {
				uneven.Add(uneven, new(big.Int).Binomial(n, k))
			}
		}
		want, _ := new(big.Rat).SetFrac(uneven, new(big.Int).Lsh(big.NewInt(1), uint(n))).Float64()
		if got := signTest(wins, losses); math.Abs(got-want) > 1e-9*want {
			t.Errorf("%d wins and %d losses: p = %g, want %g", wins, losses, got, want)
		}
	}
	for i := range 400 {
		check(i/20, i%20)
	}
	check(620, 560) // 2^n is beyond a float64
}

// The bounds of Wilson's interval are the shares from which the one that was seen is 1.96 standard errors away.
func TestWilsonBoundsSolveTheScoreEquation(t *testing.T) {
	for n := 1; n <= 40; n++ {
		for k := range n + 1 {
			share := float64(k) / float64(n)
			bounds := wilson(share, n)
			for _, p := range bounds {
				if off := (share-p)*(share-p) - 3.841458820694124*p*(1-p)/float64(n); math.Abs(off) > 1e-12 {
					t.Errorf("%d of %d: the bound %g is off by %g", k, n, p, off)
				}
			}
			if bounds[0] > share || bounds[1] < share || bounds[0] == bounds[1] {
				t.Errorf("%d of %d: the interval is %v", k, n, bounds)
			}
		}
	}
}

// Items that are always or never solved make repeats worthless. An interval that counted runs would hold the truth
// half the time.
func TestIntervalHoldsTheTruthThoughRepeatsAgree(t *testing.T) {
	const trials, truth = 300, 0.4
	random, held := rand.New(rand.NewPCG(1, 2)), 0
	for range trials {
		var runs []Run
		for item := range 20 {
			run := Run{Item: fmt.Sprint(item), Result: event.Result{Status: event.Failed}}
			if random.Float64() < truth {
				run.Result.Status = event.Succeeded
			}
			for range 8 {
				runs = append(runs, run)
			}
		}
		if bounds := Tabulate(runs).Variants[0].Interval; bounds[0] <= truth && truth <= bounds[1] {
			held++
		}
	}
	if held < trials*92/100 {
		t.Errorf("the interval held the truth %d times in %d", held, trials)
	}
}

func TestOutcomes(t *testing.T) {
	hiddenFails := func(name string) event.Result {
		return event.Result{Status: event.Failed, ReasonCode: "hidden_checks_failed",
			Checks: []event.CheckResult{{Name: name, Hidden: true}}}
	}
	down := []event.Attempt{{Status: event.Failed}, {Status: event.ProviderError}}
	for i, c := range []struct {
		result event.Result
		want   Outcome
	}{
		{event.Result{Status: event.Succeeded, Attempts: down}, Solved},
		{hiddenFails(CheckPrefix + "make"), FalsePass},
		{hiddenFails("the task's own"), Unsolved},
		{event.Result{Status: event.Limit, ReasonCode: "max_steps"}, Unsolved},
		{event.Result{Status: event.Refused}, Unsolved},
		{event.Result{Status: event.Failed, Attempts: down}, Error},
		{event.Result{Status: event.EnvironmentError}, Error},
		{event.Result{ReasonCode: "not_started"}, Error},
		{event.Result{Status: event.Limit, ReasonCode: "max_batch_cost"}, Unfinished},
		{event.Result{Status: event.Interrupted}, Unfinished},
		{event.Result{}, Unfinished},
	} {
		if got := Of(c.result); got != c.want {
			t.Errorf("case %d is %s, want %s", i, got, c.want)
		}
	}
}

func TestComparisonPairsOnlyScoredItems(t *testing.T) {
	statuses := map[rune]event.Status{'+': event.Succeeded, '-': event.Failed, '?': event.ProviderError}
	var runs []Run
	for item, pair := range [][2]string{{"++", "+-"}, {"+?", "++"}, {"--", "-+"}, {"++", "??"}, {"+-", "--"}} {
		for variant, marks := range pair {
			for _, mark := range marks {
				runs = append(runs, Run{Item: fmt.Sprint(item), Variant: fmt.Sprint(variant),
					Result: event.Result{Status: statuses[mark]}})
			}
		}
	}
	table := Tabulate(runs)
	if c := table.Comparisons[0]; c.A != "0" || c.Wins != 2 || c.Losses != 1 || c.Ties != 1 {
		t.Errorf("got %+v, want 2 wins, a loss and a tie for 0", c)
	}
	if v := table.Variants[0]; *v.Share != 0.7 || v.Runs != 9 || v.Errors != 1 || table.Variants[1].Items != 4 {
		t.Errorf("got the share %g in %+v", *v.Share, table.Variants)
	}
}
