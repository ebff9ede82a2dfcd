package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

type fetcher struct {
	root     string
	platform platform
	conda    string // the conda client to use, or empty for release downloads
	client   *http.Client
	progress io.Writer
}

// chooseConda returns the conda client to install with, or nothing for release downloads.
func chooseConda(from string) (string, error) {
	if from == "releases" {
		return "", nil
	}
	if from != "" && from != "conda" {
		return "", fmt.Errorf("unknown source %q: write conda or releases", from)
	}
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	if from == "conda" {
		return "", errors.New("none of micromamba, mamba and conda is on PATH: install one, or fetch from releases")
	}
	return "", nil
}

// fetch installs a toolset unless it is there. The receipt is written last, so that an install
// that was interrupted, or is of other versions, starts over.
func (f fetcher) fetch(ctx context.Context, toolset string) error {
	programs, err := f.platform.toolset(toolset)
	if err != nil {
		return err
	}
	prefix, err := filepath.Abs(filepath.Join(f.root, toolset))
	if err != nil {
		return err
	}
	receiptPath, receipt := filepath.Join(prefix, "receipt"), fmt.Sprintln(programs)
	if found, err := os.ReadFile(receiptPath); err == nil && string(found) == receipt {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	install := f.installReleases
	if f.conda != "" {
		install = f.installConda
	}
	if err := install(ctx, prefix, programs); err != nil {
		return fmt.Errorf("%s: %w", toolset, err)
	}
	return os.WriteFile(receiptPath, []byte(receipt), 0o644)
}

func (f fetcher) installConda(ctx context.Context, prefix string, programs []program) error {
	var specs []string
	for _, p := range programs {
		if !slices.Contains(specs, p.condaSpec) {
			specs = append(specs, p.condaSpec)
		}
	}
	fmt.Fprintf(f.progress, "Installing %v from conda-forge\n", specs)
	// With --quiet, micromamba does not say why it fails.
	args := []string{"create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix", prefix}
	if output, err := exec.CommandContext(ctx, f.conda, append(args, specs...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s\nTo use the projects' own downloads instead, run make with TOOLS_FROM=releases", f.conda, err, output)
	}
	return nil
}
