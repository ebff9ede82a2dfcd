package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

// helmTemplate is four objects for each application. A new version changes each of them in place.
const helmTemplate = `{{- range until (int .Values.applications) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app-{{ . }}, labels: {version: v{{ $.Values.version }}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-{{ . }}}
data: {version: v{{ $.Values.version }}}
---
apiVersion: v1
kind: Service
metadata: {name: app-{{ . }}, labels: {version: v{{ $.Values.version }}}}
spec: {selector: {app: app-{{ . }}}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-{{ . }}}
spec:
  replicas: 0
  selector: {matchLabels: {app: app-{{ . }}}}
  template:
    metadata: {labels: {app: app-{{ . }}}}
    spec: {containers: [{name: app, image: "example.invalid/app:{{ $.Values.version }}"}]}
{{- end }}
`

// helmRow measures what the plugin adds to an upgrade that does not need it.
func (b *bench) helmRow(ctx context.Context) error {
	chart, plugin := filepath.Join(b.dir, "chart"), filepath.Join(b.dir, "helm", "plugins", "forcesync")
	err := errors.Join(
		os.MkdirAll(filepath.Join(chart, "templates"), 0o700),
		os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: bench, version: 1.0.0}"), 0o600),
		os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(helmTemplate), 0o600),
		os.CopyFS(plugin, os.DirFS(filepath.Join(projectRoot, "config", "helm-plugin"))),
	)
	program, buildErr := build(ctx, plugin, "kubectl-forcesync")
	if err := errors.Join(err, buildErr, os.Rename(program, filepath.Join(plugin, "helm-forcesync"))); err != nil {
		return err
	}
	for i, path := range []string{os.Getenv("HELM3"), controlplane.Program("helm")} {
		helm := cli.Isolated(path, b.peer.Kubeconfig, b.dir)
		helm.Env = append(helm.Env, "HELM_DATA_HOME="+filepath.Join(b.dir, "helm"))
		if err := b.compareHelm(ctx, fmt.Sprint("Helm ", 3+i), helm, chart); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareHelm(ctx context.Context, title string, helm cli.Program, chart string) error {
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return err
	}
	applications, version := b.scaled(25), 0
	upgrade := func(command ...string) (float64, error) {
		version++
		return b.timed(ctx, func(ctx context.Context) error {
			_, err := helm.With(command...).Run(ctx, "bench", chart, "--namespace", namespace, fmt.Sprintf("--set=applications=%d,version=%d", applications, version))
			return err
		})
	}
	if _, err := upgrade("install"); err != nil {
		return err
	}
	var times [2]samples
	for run := range 2 * b.runs {
		// They take turns at going first.
		which := (run + run/2) % 2
		command := [2][]string{{"upgrade"}, {"forcesync", "upgrade"}}[which]
		seconds, err := upgrade(command...)
		if err != nil {
			return err
		}
		log.Printf("%s, %v: %s", title, command, duration(seconds))
		times[which] = append(times[which], seconds)
	}
	b.report.addRatio(fmt.Sprintf("%s: forcesync upgrade against upgrade, %d objects, no recreate", title, 4*applications), times[1], times[0], 1.5)
	return nil
}
