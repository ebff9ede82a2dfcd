package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
)

//go:embed report.yaml
var reportJob string

func (s story) tellCommandLine(ctx context.Context) error {
	say("Part 1: the command line, which needs nothing in the cluster. Here is a Job:")
	fmt.Printf("\n%s\n", reportJob)
	if err := s.show(ctx, reportJob, "apply -f -"); err != nil {
		return err
	}

	say("Change the image to busybox:1.37. A Job's template is immutable, so kubectl fails.")
	changed := strings.Replace(reportJob, "busybox:1.36", "busybox:1.37", 1)
	if err := s.showFailure(ctx, changed, "apply -f -", "field is immutable"); err != nil {
		return err
	}

	say("Now with a typo too, restartPolicy: Nevr. kubectl apply --force would delete the Job, and then fail\n" +
		"to create it. ForceSync tries the create first, as a dry run.")
	if err := s.showFailure(ctx, strings.Replace(changed, "Never", "Nevr", 1), "forcesync apply --yes -f -", "nothing was changed"); err != nil {
		return err
	}

	say("Without the typo, it goes through.")
	return s.show(ctx, changed, "forcesync apply --yes -f -")
}

// showFailure runs a command that has to fail, and say so in these words.
func (s story) showFailure(ctx context.Context, stdin, command, words string) error {
	prompt(command)
	output, err := s.kubectl.Reading(stdin).Command(ctx, strings.Fields(command)...).CombinedOutput()
	if err == nil || !strings.Contains(string(output), words) {
		return errors.Join(err, fmt.Errorf("kubectl %s should fail with %q, but printed: %s", command, words, output))
	}
	// The API server quotes the whole template.
	const shown = 120
	for line := range strings.Lines(string(output)) {
		if len(line) > 3*shown {
			line = line[:shown] + " … " + line[len(line)-shown/3:]
		}
		fmt.Print(line)
	}
	return nil
}
