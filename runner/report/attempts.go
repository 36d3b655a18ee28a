package report

import (
	"fmt"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/runner/runlog"
)

// attemptLine sums up an attempt, apart from its number and model.
func attemptLine(a event.Attempt) string {
	chosen := ""
	if a.Chosen {
		chosen = "its patch was taken"
	}
	outcome := statusTitle(a.Status) + prefixed(": ", a.ReasonCode)
	return oneLine(joined(outcome, spelling.Count(a.Steps, "step"), describeUsage(a.Usage), chosen), 300)
}

func attemptBullet(a event.Attempt) string {
	return fmt.Sprintf("- %s Attempt %d, %s: %s\n",
		statusTone(a.Status).emoji(), a.Number, mdCode(a.Model), mdText(attemptLine(a), 400))
}

// attemptView is an attempt on the page, with its own timeline.
type attemptView struct {
	Tone          tone
	Title, Detail string
	Timeline      []momentView
}

func attemptViews(run *runlog.Run) (views []attemptView) {
	for _, a := range run.Result.Attempts {
		view := attemptView{
			Tone: statusTone(a.Status), Title: oneLine(fmt.Sprintf("Attempt %d: %s", a.Number, a.Model), subjectLimit),
			Detail: attemptLine(a),
		}
		if own, err := runlog.Load(runlog.AttemptDir(run.Dir, a.Number)); err == nil {
			view.Timeline = newTimelineViewer(own).thread(threads(own.Events)[0])
			for i := range view.Timeline {
				view.Timeline[i].Anchor = prefixed(fmt.Sprintf("attempt-%d-", a.Number), view.Timeline[i].Anchor)
			}
		}
		views = append(views, view)
	}
	return views
}

// addAttempts embeds a trajectory for each attempt whose folder can be read, with a step that refers to it.
func addAttempts(root *atifTrajectory, run *runlog.Run) {
	for _, a := range run.Result.Attempts {
		own, err := runlog.Load(runlog.AttemptDir(run.Dir, a.Number))
		if err != nil {
			continue
		}
		embedded := runTrajectory(own)
		embedded.TrajectoryID = fmt.Sprint("attempt-", a.Number)
		step := atifStep{ID: len(root.Steps) + 1, Time: own.Events[0].Time, Source: "system"}
		step.Message, step.Extra.Kind = fmt.Sprintf("Attempt %d: %s", a.Number, a.Model), "attempt"
		reference := []atifReference{{embedded.TrajectoryID}}
		step.Observation.Results = []atifResult{{Content: attemptLine(a), Subagents: reference}}
		root.Steps, root.Subagents = append(root.Steps, step), append(root.Subagents, embedded)
	}
	root.FinalMetrics.Steps = len(root.Steps)
}
