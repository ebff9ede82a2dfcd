package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/forcesync/forcesync/test/cli"
)

//go:embed migrate.yaml
var firstManifest string

// A story prints kubectl commands with their output, and fails if the cluster contradicts its words.
type story struct {
	kubectl cli.Program
}

func say(text string) { fmt.Printf("\n# %s\n", strings.ReplaceAll(text, "\n", "\n# ")) }

func prompt(command string) { fmt.Printf("$ kubectl %s\n", command) }

func (s story) tellOperator(ctx context.Context) error {
	say("Part 2: the operator.\nA ForceSync acts as a ServiceAccount of its namespace, and can do only what that account may.")
	if err := s.show(ctx, "", "apply -f config/default/tenant.yaml"); err != nil {
		return err
	}

	say("This one holds a Job:")
	fmt.Printf("\n%s\n", firstManifest)
	if err := s.show(ctx, firstManifest, "apply -f -", "wait forcesync/migrate --for=condition=Ready --timeout=1m"); err != nil {
		return err
	}
	first, err := s.showJob(ctx)
	if err != nil {
		return err
	}

	say("Change the image to busybox:1.37. A Job's template is immutable, so the Job has to be replaced.")
	changed := strings.Replace(firstManifest, "busybox:1.36", "busybox:1.37", 1)
	if err := s.applyAndWatch(ctx, changed); err != nil {
		return err
	}
	second, err := s.showJob(ctx)
	if err != nil {
		return err
	}
	if second == first {
		return errors.New("the Job was not replaced")
	}
	if err := s.show(ctx, "", "events --for forcesync/migrate"); err != nil {
		return err
	}
	return s.showTypo(ctx, strings.Replace(changed, "Never", "Nevr", 1), second)
}

func (s story) showTypo(ctx context.Context, manifest, uid string) error {
	say("Now the typo again, restartPolicy: Nevr.")
	err := s.show(ctx, manifest, "apply -f -", "wait forcesync/migrate --for=condition=Stalled --timeout=1m", "get forcesync -o wide")
	if err != nil {
		return err
	}
	say("The Job has the same UID as before.")
	after, err := s.showJob(ctx)
	if err == nil && after != uid {
		return errors.New("the typo cost the Job")
	}
	return err
}

func (s story) show(ctx context.Context, stdin string, commands ...string) error {
	for _, command := range commands {
		prompt(command)
		output, err := s.kubectl.Reading(stdin).Run(ctx, strings.Fields(command)...)
		if err != nil {
			return err
		}
		fmt.Print(output)
	}
	return nil
}

// showJob returns the Job's UID.
func (s story) showJob(ctx context.Context) (string, error) {
	if err := s.show(ctx, "", "get job migrate -o custom-columns=UID:.metadata.uid,IMAGE:..image"); err != nil {
		return "", err
	}
	return s.kubectl.Run(ctx, "get", "job", "migrate", "-o", "jsonpath={.metadata.uid}")
}

// applyAndWatch shows the ForceSync's rows until it has stopped being ready and is ready again.
func (s story) applyAndWatch(ctx context.Context, manifest string) error {
	const command = "get forcesync --watch"
	watch := s.kubectl.Command(ctx, strings.Fields(command)...)
	output, err := watch.StdoutPipe()
	if err != nil {
		return err
	}
	if err := watch.Start(); err != nil {
		return err
	}
	defer func() {
		_ = watch.Process.Kill()
		_ = watch.Wait()
	}()

	// Once the header is out, kubectl has listed, and its watch misses nothing.
	rows := bufio.NewScanner(output)
	rows.Scan()
	if err := s.show(ctx, manifest, "apply -f -"); err != nil {
		return err
	}
	prompt(command)
	fmt.Println(rows.Text())
	for wasUnready := false; rows.Scan(); {
		fmt.Println(rows.Text())
		ready := strings.Contains(rows.Text(), " True ")
		if ready && wasUnready {
			return nil
		}
		wasUnready = wasUnready || !ready
	}
	return errors.New("the watch ended before the ForceSync was ready again")
}
