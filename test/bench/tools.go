package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/test/controlplane"
)

const (
	forceSyncTool = "forcesync"
	commandTool   = "command"
	fluxTool      = "flux"
	applyTool     = "apply"
	replaceTool   = "replace"

	fluxManager = "kustomize-controller"
	fluxGroup   = "kustomize.toolkit.fluxcd.io"
)

var toolTitles = map[string]string{
	forceSyncTool: "ForceSync",
	commandTool:   "forcesync apply",
	fluxTool:      "Flux",
	applyTool:     "apply --force",
	replaceTool:   "replace --force",
}

// tool brings a set to a version, and returns when the tool says that it has. Version 1 is the install.
type tool func(ctx context.Context, s set, version int) error

func (b *bench) newTool(ctx context.Context, name string) (tool, error) {
	switch name {
	case fluxTool:
		return b.flux()
	case commandTool:
		program, err := build(ctx, b.dir, "kubectl-forcesync")
		return b.command(program, "apply", "apply", "--yes"), err
	case applyTool:
		// Without a timeout, apply does not wait for a deletion, and fails on a held object.
		return b.command(controlplane.Program("kubectl"), "apply", "apply", "--force", "--timeout="+patience.String()), nil
	case replaceTool:
		return b.command(controlplane.Program("kubectl"), "create", "replace", "--force"), nil
	default:
		return func(ctx context.Context, s set, version int) error {
			return b.syncUntil(ctx, v1alpha1.ReasonReady, version, s)
		}, b.operator.restart(ctx)
	}
}

// fluxEngine is that of kustomize-controller, with that controller's default concurrency.
func fluxEngine(as client.Client) *ssa.ResourceManager {
	poller := polling.NewStatusPoller(as, as.RESTMapper(), polling.Options{})
	engine := ssa.NewResourceManager(as, poller, ssa.Owner{Field: fluxManager, Group: fluxGroup})
	engine.SetConcurrency(4)
	return engine
}

func (b *bench) flux() (tool, error) {
	peer, err := client.New(b.peer.Config, client.Options{})
	if err != nil {
		return nil, err
	}
	engine, options := fluxEngine(peer), ssa.DefaultApplyOptions()
	options.Force = true
	return func(ctx context.Context, s set, version int) error {
		_, err := engine.ApplyAllStaged(ctx, s.manifests(version), options)
		return err
	}, nil
}

// command runs kubectl, or a program that takes its flags.
func (b *bench) command(program, install string, change ...string) tool {
	return func(ctx context.Context, s set, version int) error {
		var input bytes.Buffer
		for _, manifest := range s.manifests(version) {
			if err := json.NewEncoder(&input).Encode(manifest); err != nil {
				return err
			}
		}
		args := []string{"--kubeconfig=" + b.peer.Kubeconfig, "--cache-dir=" + filepath.Join(b.dir, "kubectl")}
		if version == 1 {
			args = append(args, install)
		} else {
			args = append(args, change...)
		}
		command := exec.CommandContext(ctx, program, append(args, "--filename=-")...)
		command.Stdin = &input
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, output)
		}
		return nil
	}
}
