package controlplane

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// watchdogScript waits for the end of its input. Each server has the directory among its arguments,
// which is the only way to find those that envtest starts.
const watchdogScript = `read -r _
for found in $(printf '%s/' "$DIR" | grep -lsF -f - /proc/[0-9]*/cmdline); do kill -KILL "$(echo "$found" | cut -d/ -f3)"; done
sleep 1
rm -rf "$DIR"`

// watchdog ends a control plane whose process has died without calling Stop, as in a test's timeout.
type watchdog struct {
	shell *exec.Cmd
	// lifeline is closed by the kernel, however this process ends.
	lifeline io.WriteCloser
}

func startWatchdog(ctx context.Context, dir string) (*watchdog, error) {
	shell := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", watchdogScript)
	// A session of its own spares it the terminal's Ctrl-C.
	shell.Env, shell.SysProcAttr = append(os.Environ(), "DIR="+dir), &syscall.SysProcAttr{Setsid: true}
	lifeline, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &watchdog{shell, lifeline}, shell.Start()
}

func (w *watchdog) dismiss() {
	_ = w.shell.Process.Kill()
	_ = w.shell.Wait() // It reports only that it was killed.
}
