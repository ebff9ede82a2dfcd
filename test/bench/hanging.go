package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// hangingRow times one tenant's edits while a webhook never answers for the ForceSyncs of another.
func (b *bench) hangingRow(ctx context.Context) error {
	if err := b.operator.restart(ctx); err != nil {
		return err
	}
	count := b.scaled(60)
	var usual, beside samples
	for run := range b.runs {
		without, with, err := b.hangingOnce(ctx, count)
		if err != nil {
			return err
		}
		log.Printf("hanging, run %d: usually %s, now %s", run+1, duration(without.median()), duration(with.median()))
		usual, beside = append(usual, without...), append(beside, with...)
	}
	b.report.addRatio(fmt.Sprintf("Another tenant's edit beside %d hanging ForceSyncs, against none", count), beside, usual, 3)
	return nil
}

func (b *bench) hangingOnce(ctx context.Context, count int) (usual, beside samples, err error) {
	other, otherErr := b.newNamespace(ctx)
	stuck, stuckErr := b.newNamespace(ctx)
	if err := errors.Join(otherErr, stuckErr); err != nil {
		return nil, nil, err
	}
	if usual, err = b.probe(ctx, set{namespace: other, name: "before", size: 1}); err != nil {
		return nil, nil, err
	}
	var asked atomic.Bool
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		asked.Store(true)
		// The server notices that the caller has gone only once the body has been read.
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}))
	defer webhook.Close()
	configuration := webhookFor(stuck, webhook)
	if err := b.admin.Create(ctx, configuration); err != nil {
		return nil, nil, err
	}
	if _, err := b.awaitQuiet(ctx); err != nil {
		return nil, nil, err
	}
	if err := inParallel(setsIn(stuck, count, 1), func(s set) error { return b.submit(ctx, s, 1, s.manifests(1)) }); err != nil {
		return nil, nil, err
	}
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return asked.Load(), nil }); err != nil {
		return nil, nil, fmt.Errorf("the webhook was not asked: %w", err)
	}
	if beside, err = b.probe(ctx, set{namespace: other, name: "beside", size: 1}); err != nil {
		return nil, nil, err
	}
	err = b.admin.Delete(ctx, configuration)
	// Connections that were to be opened next would hang too.
	_ = webhook.Listener.Close()
	webhook.CloseClientConnections()
	return usual, beside, errors.Join(err, b.empty(ctx, other, stuck))
}

func webhookFor(namespace string, server *httptest.Server) *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "hangs.example.invalid", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
	}}}
}
