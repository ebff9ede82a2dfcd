package controllers

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

const (
	// eventBacklog holds the Events of the largest ForceSync's replacement, several times over.
	eventBacklog = 20_000
	eventWriters = 2
	maxNoteBytes = 1024
	drainTimeout = 3 * time.Second
	controllerID = v1alpha1.Prefix + "operator"
)

// eventSender writes Events a few at a time. client-go's recorder sends all at once, which slows
// the replacements that they report, and drops what exceeds its queue of 1,000.
type eventSender struct {
	api     client.Client
	backlog chan *eventsv1.Event
}

func newEventSender(api client.Client) *eventSender {
	return &eventSender{api, make(chan *eventsv1.Event, eventBacklog)}
}

// warnOfProblem adds a Warning for a set that has newly become unreadable. fs is as the pass found it.
func warnOfProblem(fs *v1alpha1.ForceSync, report *rollout.Report) {
	if sync := syncVerdict(fs, report); report.Problem != nil && sync == report.Verdict() && sync.Phase >= rollout.Held && !isReported(fs, report.Problem) {
		report.Events = append(report.Events, rollout.Event{Warning: true, Refusal: true, Reason: sync.Reason, Message: sync.Message})
	}
}

func isReported(fs *v1alpha1.ForceSync, problem *refusal.Error) bool {
	message := (&rollout.Report{Problem: problem}).Verdict().Message
	return slices.ContainsFunc(fs.Status.Conditions, func(c metav1.Condition) bool { return strings.HasPrefix(c.Message, message) })
}

// logged logs a pass's Events, so that there is a trace even where none can be written, and returns
// them for send. fs is as the pass found it.
func logged(ctx context.Context, fs *v1alpha1.ForceSync, report *rollout.Report) []*eventsv1.Event {
	var written []*eventsv1.Event
	remedies := map[string]string{}
	for _, event := range report.Events {
		if _, worded := remedies[event.Reason]; !worded {
			remedies[event.Reason] = remedy(fs, report, event.Reason, false)
		}
		event.Message += remedies[event.Reason]
		ctrl.LoggerFrom(ctx).Info(event.Message, "reason", event.Reason, "object", event.Object, "uid", event.UID)
		written = append(written, newEvent(fs, event))
	}
	return written
}

func (s *eventSender) send(events []*eventsv1.Event) {
	for _, event := range events {
		select {
		case s.backlog <- event:
		default:
		}
	}
}

// Start writes Events until ctx ends, and then for a moment more.
func (s *eventSender) Start(ctx context.Context) error {
	draining, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, cancel) })
	var writers sync.WaitGroup
	for range eventWriters {
		writers.Go(func() {
			for draining.Err() == nil && (ctx.Err() == nil || len(s.backlog) > 0) {
				select {
				case event := <-s.backlog:
					s.write(draining, event)
				case <-ctx.Done():
				}
			}
		})
	}
	writers.Wait()
	return nil
}

func (s *eventSender) write(ctx context.Context, event *eventsv1.Event) {
	passing := func(err error) bool {
		return ctx.Err() == nil && refusal.Transient(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err)
	}
	err := retry.OnError(retry.DefaultBackoff, passing, func() error { return s.api.Create(ctx, event) })
	if client.IgnoreAlreadyExists(err) != nil && !refusal.NamespaceGoing(err) {
		ctrl.LoggerFrom(ctx).V(1).Info("Could not write an Event", "namespace", event.Namespace, "reason", event.Reason, "cause", err.Error())
	}
}

func newEvent(fs *v1alpha1.ForceSync, event rollout.Event) *eventsv1.Event {
	written := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: fs.Namespace, Name: strings.TrimRight(fs.Name[:min(len(fs.Name), 200)], ".-") + "." + rand.String(16)},
		EventTime:  metav1.NowMicro(),
		Type:       corev1.EventTypeNormal,
		Reason:     event.Reason,
		Action:     "Sync",
		Note:       redact.ClipMiddle(event.Message, maxNoteBytes),
		Regarding: corev1.ObjectReference{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "ForceSync", Namespace: fs.Namespace, Name: fs.Name, UID: fs.UID,
		},
		ReportingController: controllerID,
		ReportingInstance:   "forcesync",
	}
	if event.Warning {
		written.Type = corev1.EventTypeWarning
	}
	if target := event.Object; target.Name != "" {
		written.Related = &corev1.ObjectReference{APIVersion: target.APIVersion, Kind: target.Kind, Namespace: target.Namespace, Name: target.Name, UID: event.UID}
	}
	return written
}
