package chart_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

// The steps are those of docs/how-to/move-objects.md.
func TestObjectMovesFromAReleaseIntoAForceSyncWithoutADelete(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm string) {
		c := newCluster(t, helm)
		c.release(chartDir, "")
		c.startOperator("forcesync")
		app := t.TempDir()
		c.write(app+"/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
		c.write(app+"/templates/settings.yaml", `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
immutable: true
data: {greeting: hello}`)
		c.run(c.helm, "install", "app", app)
		uid := c.field("default", "configmap/settings", ".metadata.uid")

		c.run(c.kubectl, "annotate", "configmap/settings", "helm.sh/resource-policy=keep")
		c.write(app+"/templates/settings.yaml", c.read(configDir+"/samples/configmap.yaml"))
		c.run(c.helm, "upgrade", "app", app)
		c.awaitReady("default", "settings")
		c.Expect(c.field("default", "configmap/settings", ".metadata.uid")).To(Equal(uid))

		c.run(c.helm, "uninstall", "app")
		c.Expect(c.field("default", "configmap/settings", ".metadata.uid")).To(Equal(uid))
	})
}
