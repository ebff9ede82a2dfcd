package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

const storage = `---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
allowVolumeExpansion: true
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: standard, csi: {driver: example.invalid, volumeHandle: disk}}
`

func TestLargerDiskKeepsThePod(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	ctrl.SetLogger(logr.Discard())
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(plane.Stop()).To(Succeed()) })
	program := cli.Isolated(controlplane.Program("kubectl"), plane.Admin.Kubeconfig, t.TempDir())
	kubectl := func(stdin, args string) string {
		output, err := program.Reading(stdin).Run(t.Context(), strings.Fields(args)...)
		g.Expect(err).NotTo(HaveOccurred())
		return output
	}
	get := func(object, path string) string {
		return kubectl("", "get --ignore-not-found -o jsonpath={"+path+"} "+object)
	}
	store := func(size string) {
		kubectl(fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: db, labels: {%s: ''}}, data: {image: db, storage: %s}}", storeLabel, size), "apply -f -")
	}
	kubectl(storage, "apply -f - -f rbac.yaml")
	kubectl("", "create clusterrolebinding store --clusterrole=store --user=store")
	user, err := plane.AddUser("store")
	g.Expect(err).NotTo(HaveOccurred())
	manager, err := newManager(user.Config)
	g.Expect(err).NotTo(HaveOccurred())
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- manager.Start(ctx) }()
	t.Cleanup(func() {
		stop()
		g.Expect(<-ended).To(Succeed())
	})
	store("1Gi")
	g.Eventually(get).WithArguments("pvc/data-db-0", ".status.phase").Should(Equal("Bound"))
	g.Eventually(get).WithArguments("pod/db-0", ".metadata.uid").ShouldNot(BeEmpty())
	pod, old := get("pod/db-0", ".metadata.uid"), get("statefulset/db", ".metadata.uid")

	store("2Gi")

	g.Eventually(get).WithArguments("pvc/data-db-0", ".spec.resources.requests.storage").Should(Equal("2Gi"))
	recreated := get("statefulset/db", ".metadata.uid")
	g.Expect(recreated).NotTo(Equal(old))
	g.Eventually(get).WithArguments("pod/db-0", ".metadata.ownerReferences[0].uid").Should(Equal(recreated))
	g.Expect(get("pod/db-0", ".metadata.uid")).To(Equal(pod))
	g.Eventually(get).WithArguments("secrets", "..name").Should(BeEmpty(), "no journal is left")
	g.Consistently(get, time.Second, 200*time.Millisecond).WithArguments("statefulset/db", ".metadata.uid").Should(Equal(recreated))
}
