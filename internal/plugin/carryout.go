package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/pkg/force"
)

const (
	firstWaitNotice = 2 * time.Second
	nextWaitNotice  = 10 * time.Second
	maxWaitLines    = 5
)

// narrator prints what a change does, and now and then what it waits for.
type narrator struct {
	*plugin
	namespace string
	// noted are the clauses that the plan has shown already.
	noted       map[string]bool
	interrupted sync.Once

	mu      sync.Mutex
	waiting []force.Object
}

func newNarrator(p *plugin, namespace string, plan []force.Change) *narrator {
	noted := map[string]bool{}
	for _, change := range plan {
		for _, note := range change.Notes {
			noted[change.String()+": "+note+"."] = true
		}
	}
	return &narrator{plugin: p, namespace: namespace, noted: noted}
}

type eventLine struct {
	Type string `json:"type"`
	force.Event
}

type waitLine struct {
	Type string `json:"type"`
	force.Object
}

type resultLine struct {
	Type    string         `json:"type"`
	Done    bool           `json:"done"`
	Error   string         `json:"error,omitempty"`
	Objects []force.Object `json:"objects"`
}

func (w *narrator) step(result force.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Several requests can be at work at once.
	reported := map[force.Ref]bool{}
	for _, object := range result.Objects {
		reported[object.Ref] = true
	}
	w.waiting = append(slices.DeleteFunc(w.waiting, func(object force.Object) bool { return reported[object.Ref] }), result.Objects...)
	w.waiting = slices.DeleteFunc(w.waiting, func(object force.Object) bool { return rankOf(object.Reason) > underWay })
	for _, event := range result.Events {
		text := nameOf(event.Object, w.namespace) + ": " + strings.TrimPrefix(event.Message, event.Object.String()+": ")
		switch {
		case w.format != "":
			_ = w.encodeLine(eventLine{"event", event}) // Plain fields always encode.
		case event.Warning && !w.noted[event.Message]:
			w.notes.line(yellow, "warning: %s", text)
		case !event.Warning:
			w.out.line(plain, "%s", text)
		}
	}
}

// tellWaits says what is being waited for until the returned function is called.
func (w *narrator) tellWaits() (stop func()) {
	stopped, began := make(chan struct{}), time.Now()
	var teller sync.WaitGroup
	teller.Go(func() {
		for delay := firstWaitNotice; ; delay = nextWaitNotice {
			select {
			case <-stopped:
				return
			case <-time.After(delay):
				w.tellWait(time.Since(began).Round(time.Second))
			}
		}
	})
	return func() {
		close(stopped)
		teller.Wait()
	}
}

func (w *narrator) tellWait(elapsed time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, object := range w.waiting {
		text := strings.TrimPrefix(cmp.Or(object.Message, object.Reason), object.String()+": ")
		if object.ApprovalID != "" {
			text += " To give it: press Ctrl-C twice, and run kubectl forcesync finish --approve " + object.ApprovalID
		}
		switch {
		case w.format != "":
			_ = w.encodeLine(waitLine{"waiting", object}) // Plain fields always encode.
		case i < maxWaitLines:
			w.notes.line(plain, "[%s] %s: %s", elapsed, nameOf(object.Ref, w.namespace), text)
		case i == maxWaitLines:
			w.notes.line(plain, "[%s] and %d more.", elapsed, len(w.waiting)-i)
		}
	}
}

// carryOut does the requests. At the first interrupt it finishes only what is under way, and at the second it leaves.
func (p *plugin) carryOut(ctx context.Context, timeout time.Duration, w *narrator, requests []force.Request) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	first, second, stopSignals := interrupts(ctx)
	defer stopSignals()
	stopTelling := w.tellWaits()
	results, failures := make([]force.Result, len(requests)), make([]error, len(requests))
	var running sync.WaitGroup
	for i, request := range requests {
		// One that waits for Pods must not keep another's object missing.
		running.Go(func() {
			var err error
			if results[i], err = request.Watch(w.step).Do(first); err != nil && first.Err() != nil && second.Err() == nil {
				err = w.windDown(second, request, err)
			}
			failures[i] = w.explain(err)
		})
	}
	running.Wait()
	all := force.Result{Done: true}
	for _, result := range results {
		all.Done, all.Objects = all.Done && result.Done, append(all.Objects, result.Objects...)
	}
	stopTelling()
	return w.conclude(all, errors.Join(failures...))
}

// interrupts returns contexts that end with ctx, or at the first and the second Ctrl-C.
func interrupts(ctx context.Context) (first, second context.Context, stop func()) {
	second, leave := context.WithCancel(ctx)
	first, windDown := context.WithCancel(second)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		for _, end := range []context.CancelFunc{windDown, leave} {
			select {
			case <-signals:
				end()
			case <-second.Done():
			}
		}
		// A third ends the process as usual.
		signal.Stop(signals)
	}()
	return first, second, func() { windDown(); leave() }
}

func (w *narrator) windDown(ctx context.Context, request force.Request, unfinished error) error {
	w.interrupted.Do(func() {
		w.notes.line(yellow, "Interrupted. Finishing the replacements under way; press Ctrl-C again to leave them.")
	})
	underway, err := request.Underway(ctx)
	if err == nil {
		_, err = underway.Watch(w.step).Do(ctx)
	}
	if err != nil && ctx.Err() != nil && !errors.As(err, new(*force.UnfinishedError)) {
		return unfinished
	}
	// A replacement whose delete had not been sent is held, and so called off.
	if _, calledOff := errors.AsType[*force.HeldError](err); err == nil || calledOff {
		return errors.New("interrupted. Run the same command again for the rest")
	}
	return err
}

// explain adds what to do next.
func (w *narrator) explain(err error) error {
	if unfinished, is := errors.AsType[*force.UnfinishedError](err); is {
		cause, missing := "interrupted", ""
		if errors.Is(err, context.DeadlineExceeded) {
			cause = "timed out"
		}
		if slices.ContainsFunc(unfinished.Objects, func(object force.Object) bool { return object.Missing }) {
			missing = " A deleted object does not come back until then."
		}
		return fmt.Errorf("%s: %s\nTo go on, run the same command again, or %s.%s", cause, w.describe(unfinished.Objects), w.finishCommands(unfinished.Objects), missing)
	}
	if held, is := errors.AsType[*force.HeldError](err); is && len(held.ApprovalIDs()) > 0 {
		return fmt.Errorf("%s\nIt was left as it is. To see the plan as it is now, run the command that began the change again", w.describe(held.Objects))
	}
	return err
}

func (w *narrator) describe(objects []force.Object) string {
	switch len(objects) {
	case 0:
		return "the API server has not answered."
	case 1:
		return objects[0].Message
	}
	return fmt.Sprintf("%s (And %d more.)", objects[0].Message, len(objects)-1)
}

// finishCommands names finish for each namespace that can have a journal.
func (w *narrator) finishCommands(objects []force.Object) string {
	var commands []string
	for _, object := range append(slices.Clip(objects), force.Object{}) {
		if command := "kubectl forcesync finish -n " + cmp.Or(object.Namespace, w.namespace); !slices.Contains(commands, command) && (object.Name != "" || len(commands) == 0) {
			commands = append(commands, command)
		}
	}
	return strings.Join(commands, " and ")
}

func (w *narrator) conclude(result force.Result, failure error) error {
	if w.format != "" {
		line := resultLine{Type: "result", Done: result.Done, Objects: result.Objects}
		if failure != nil {
			line.Error = failure.Error()
		}
		return cmp.Or(failure, w.encodeLine(line))
	}
	var count summary
	for _, object := range result.Objects {
		count.count(v1alpha1.Action(object.Action))
	}
	switch {
	case failure != nil:
		return failure
	case !result.Done:
		w.out.line(yellow, "The old Pods are still serving. Once the new ones are ready, run %s.", w.finishCommands(w.waiting))
	case len(result.Objects) == 0:
		w.out.line(green, "Done: removed what was left of a journal.")
	default:
		w.out.line(green, "Done: %s.", count.describe("created", "updated", "recreated"))
	}
	return nil
}
