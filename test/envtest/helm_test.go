package envtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

const (
	shopChart = " shop testdata/chart "
	// smallShop has no hook to complete, and needs no volumes.
	smallShop = shopChart + "--set hook=false,database=false "
)

func (u *helmUser) installSmallShop(flags string) {
	u.t.Helper()
	u.runPods("app=web-1")
	u.start("install" + smallShop + flags).exits(0)
	u.waitField("Deployment", "web", ".status.availableReplicas", "1")
}

func (u *helmUser) expectRelease(release string) {
	u.t.Helper()
	u.Expect([]string{
		u.field("ConfigMap", "frozen", ".data.release"), u.field("Service", "web", ".spec.selector.app"),
		u.field("Deployment", "web", ".spec.selector.matchLabels.app"), u.field("Job", "migrate", firstImage),
	}).To(HaveExactElements(release, "web-"+release, "web-"+release, "example.invalid/migrate:"+release))
	u.Expect(u.journals()).To(BeEmpty())
	u.Eventually(func() int { return len(u.pods("app,app notin (db,web-" + release + ")")) }).Should(BeZero(), "Pods of another release")
}

func TestHelmInstallsUpgradesAndRollsBack(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.provideStorage(true, databaseClaims...)
		u.runPods("app in (db,web-1)")
		u.Expect(u.start("forcesync upgrade --install" + shopChart).exits(0)).To(containAll("6 to create", "STATUS: deployed"))
		u.waitBound(databaseClaims...)
		u.waitField("StatefulSet", "db", ".status.availableReplicas", "2")
		u.waitField("Deployment", "web", ".status.availableReplicas", "1")
		password, member := u.field("Secret", "password", ".data.password"), u.uid("Pod", "db-0")
		u.Expect(u.start("forcesync upgrade --dry-run" + shopChart).exits(0)).To(ContainSubstring("Plan: 6 unchanged."))
		u.start("forcesync upgrade --dry-run=server --set level=debug" + shopChart).exits(2)
		u.start("forcesync upgrade --dry-run --set release=2" + shopChart).exits(3)

		run := u.start("forcesync upgrade --yes --set release=2" + shopChart)

		u.waitExists("Job", "backup")
		u.expectDeleted()
		u.completeJob("backup")
		pod := u.waitPods("app=web-2", 1)[0]
		u.waitField("Job", "migrate", firstImage, "example.invalid/migrate:2")
		run.waitOutput("s] Service/web: it keeps its old selector")
		u.Expect(u.field("Service", "web", ".spec.selector.app")).To(Equal("web-1"))
		u.Expect(u.revisions()).To(HaveKeyWithValue("2", "pending-upgrade"))
		u.setPodPhase(pod.Name, corev1.PodRunning)
		u.Expect(run.exits(0)).To(containAll("4 to recreate", "because of spec.selector", "REVISION: 2"))
		u.expectRelease("2")
		u.Expect(u.field("PersistentVolumeClaim", "data-db-1", ".spec.resources.requests.storage")).To(Equal("2Gi"))

		u.runPods("app=web-2")
		u.start("upgrade --set release=2,level=warn,debug=false,hook=false" + shopChart).exits(0)
		u.Expect(u.field("Deployment", "web", ".spec.template.spec.containers[0]['workingDir','args']")).To(Equal("/warn"), "plain Helm changes and removes fields")

		u.start("forcesync rollback shop 1 --dry-run").exits(3)
		u.start("forcesync rollback shop 1 --yes").exits(0)
		u.expectRelease("1")
		u.Expect(u.revisions()).To(Equal(map[string]string{"1": "superseded", "2": "superseded", "3": "superseded", "4": "deployed"}))
		u.Expect(u.field("Secret", "password", ".data.password")).To(Equal(password))
		u.Expect(u.uid("Pod", "db-0")).To(Equal(member))
		u.Expect(os.ReadDir(u.temp)).To(BeEmpty())
	})
}

func TestHelmRescuesAReleaseThatHasFailed(t *testing.T) {
	forEachHelm(t, func(t *testing.T, newUser func(*testing.T, ...harnessOption) *helmUser) {
		for _, driver := range []string{"secret", "configmap"} {
			t.Run(driver, func(t *testing.T) {
				u := newUser(t)
				u.env = []string{"HELM_DRIVER=" + driver}
				u.installSmallShop("")
				u.runPods("app")
				u.Expect(u.start("upgrade --set release=2" + smallShop).exits(1)).To(ContainSubstring("immutable"))

				u.start("forcesync upgrade -y --set release=2" + smallShop).exits(0)

				u.expectRelease("2")
				u.Expect(u.revisions()).To(Equal(map[string]string{"1": "superseded", "2": "failed", "3": "deployed"}))
			})
		}
	})
}

func TestAtomicUpgradeThatFailsIsRolledBackUnderTheSameAnswer(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.installSmallShop("")
		serving, atomic := u.pods("app=web-1")[0].UID, map[bool]string{false: "--atomic", true: "--rollback-on-failure"}[u.isHelm4]
		run := u.prepareHelm("forcesync upgrade --timeout 20s --set release=2,uploads=ReadWriteOnce " + atomic + smallShop)

		run.answer(run.atTerminal(), "Delete 3 objects", "y")

		u.Expect(run.exits(1)).To(ContainSubstring("rolled back"))
		u.expectRelease("1")
		u.Expect(u.pods("app=web-1")).To(ConsistOf(HaveField("UID", serving)))
		u.Expect(u.requests(isWrite, onResource("services"), func(r request) bool { return strings.Contains(string(r.Body), "web-2") })).To(BeEmpty())
		u.Expect(u.revisions()).To(HaveKeyWithValue("3", "deployed"))
	})
}

func TestRefusedUpgradeLeavesNoTrace(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.installSmallShop("--set uploads=ReadWriteOnce")
		u.start("upgrade --set uploads=ReadWriteOnce,level=warn" + smallShop).exits(0)
		upgrade := "forcesync upgrade --history-max 2" + smallShop + "--set release=2,"
		since := fromNow()

		u.Expect(u.start(upgrade + "uploads=ReadWriteOnce,restartPolicy=Nevr --yes").exits(1)).To(containAll("Nevr", "UPGRADE FAILED"))
		u.Expect(u.start(upgrade + "uploads=ReadWriteOnce").exits(1)).To(ContainSubstring("add --yes"))
		u.Expect(u.start(upgrade + "uploads=ReadWriteMany --yes").exits(1)).To(containAll("recreate  PersistentVolumeClaim/uploads", "LOSES"))
		dropped := u.start(upgrade + "uploads=false --yes").exits(1)
		u.Expect(dropped).To(containAll("delete    PersistentVolumeClaim/uploads", "LOSES"))
		declined := u.prepareHelm(upgrade + "uploads=ReadWriteOnce")
		declined.answer(declined.atTerminal(), "[y/N]", "n")
		declined.exits(1)

		u.Expect(u.requests(since, isWrite)).To(BeEmpty())
		u.runPods("app")
		u.start(upgrade + "uploads=false --yes " + u.approvalIn(dropped)).exits(0)
		u.waitGone("PersistentVolumeClaim", "uploads")
		u.Expect(u.revisions()).To(Equal(map[string]string{"2": "superseded", "3": "deployed"}))
	})
}

func TestHelm4sConflictIsNotForcedByThePlan(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.installSmallShop("")
		u.runPods("app")
		u.editAs("other", "Service", "web", "spec: {ports: [{port: 80}], selector: {app: other}}")
		if u.isHelm4 {
			u.Expect(u.start("forcesync upgrade -y --set release=2" + smallShop).exits(1)).To(containAll("other", "--force-conflicts"))
			u.expectDeleted()
			u.start("forcesync upgrade -y --force-conflicts --set release=2" + smallShop).exits(0)
		} else {
			u.start("forcesync upgrade -y --set release=2" + smallShop).exits(0)
		}
		u.expectRelease("2")
	})
}

func TestRecreateThatOnlyAHookMakesPossibleIsRehearsedInItsTurn(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.runPods("app")
		u.start("install --set database=false" + shopChart).exits(0)
		lift := u.deny("CREATE", "configmaps", "true")
		upgrade := "forcesync upgrade -y --set database=false,release=2" + shopChart
		u.Expect(u.start(upgrade).exits(1)).To(ContainSubstring("--ignore-refusals"))

		run := u.start(upgrade + "--ignore-refusals")

		u.waitExists("Job", "backup")
		lift()
		u.completeJob("backup")
		u.Expect(run.exits(0)).To(containAll("refused   ConfigMap/frozen", "recreate  ConfigMap/frozen"))
		u.expectRelease("2")
	})
}

func TestPodsThatNeverComeLeaveTheOldOnesServing(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.installSmallShop("")

		u.Expect(u.start("forcesync upgrade -y --timeout=12s --set release=2" + smallShop).exits(1)).To(containAll("timed out", "forcesync finish"))

		u.Expect(u.field("Service", "web", ".spec.selector.app")).To(Equal("web-1"))
		u.Expect(u.pods("app=web-1")).To(HaveLen(1))
		u.runPods("app")
		u.start("forcesync finish --yes").exits(0)
		u.expectRelease("2")
	})
}

func TestInterruptedHelmFinishesTheReplacementUnderWay(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.installSmallShop("")
		release := u.hold("ConfigMap", "frozen")
		run := u.start("forcesync upgrade -y --set release=2" + smallShop)
		u.waitTerminating("ConfigMap", "frozen")

		run.signal(syscall.SIGINT)

		run.waitOutput("Finishing the replacement")
		release()
		run.wait()
		u.Expect(u.field("ConfigMap", "frozen", ".data.release")).To(Equal("2"))
		u.Expect(u.deletedUIDs()).To(HaveLen(1))
		u.Expect(u.journals()).To(BeEmpty())
		u.Expect(os.ReadDir(u.temp)).To(BeEmpty())
	})
}

func TestHelmsConnectionFlagsAndItsOutputPassThrough(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.installSmallShop("")
		run := u.prepareHelm("forcesync upgrade -n $NS --kube-context test -o json" + smallShop)
		var stdout strings.Builder
		run.command.Stdout = &stdout

		run.start().exits(0)

		u.Expect(stdout.String()).To(And(HavePrefix(`{"name":"shop"`), Not(ContainSubstring("Plan:"))))
		u.Expect(u.start("forcesync upgrade --kube-context none" + smallShop).exits(1)).To(ContainSubstring("none"))
		u.Expect(u.start("forcesync upgrade --no-such-flag" + smallShop).exits(1)).To(ContainSubstring("unknown flag: --no-such-flag"))
	})
}

func TestHelmKilledAtEachWrite(t *testing.T) {
	// A clean run writes the record, the journal thrice, the delete, the create, the journal thrice, and two records.
	const writes = 12
	forEachHelm(t, func(t *testing.T, newUser func(*testing.T, ...harnessOption) *helmUser) {
		for n := 1; n <= writes; n++ {
			// To die after a write is to die before the next.
			t.Run(fmt.Sprint("after write ", n), func(t *testing.T) {
				u := newUser(t)
				u.start("install" + u.chartOf(frozenConfigMap("app", "one"))).exits(0)
				gate := u.pauseAfter(lastingWrites(), nthRequest(n))
				run := u.start("forcesync upgrade -y" + u.chartOf(frozenConfigMap("app", "two")))
				u.Eventually(func() bool { return gate.reached() || run.hasEnded() }).Should(BeTrue())
				run.kill()
				u.clearFaults()
				u.Expect(n < writes || !gate.reached()).To(BeTrue(), "the sweep should reach past the last write")

				output := u.start("forcesync finish --yes").exits(0)

				u.Expect(u.exists("ConfigMap", "app")).To(BeTrue())
				u.Expect(u.journals()).To(BeEmpty())
				if u.revisions()["2"] != "deployed" {
					u.Expect(output).To(ContainSubstring("helm forcesync rollback shop 1 -n " + u.namespace))
				}
				u.start("forcesync rollback shop 1 -n $NS --yes").exits(0)
				u.Expect(u.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
			})
		}
	})
}

func TestPlanOfAHelmRelease(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.provideStorage(true, databaseClaims...)
		u.start("install" + shopChart).exits(0)
		plan := func(values string) string {
			rendered := u.start("template --dry-run=server --is-upgrade --set " + values + shopChart).exits(0)
			return u.plugin(rendered, "plan", "-f", "-", "--field-manager", "helm")
		}

		u.Expect(plan("level=info")).To(ContainSubstring("0 to create, 0 to update, 0 to recreate, 0 to delete, 0 refused, 6 unchanged"))
		u.Expect(plan("debug=false")).To(containAll("-        - --debug", "1 to update, 0 to recreate"))
		u.Expect(plan("release=2")).To(ContainSubstring("1 to update, 4 to recreate"))
	})
}

// chartOf returns a chart with one template.
func (u *helmUser) chartOf(manifests ...string) string {
	u.t.Helper()
	dir := filepath.Dir(u.file("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"))
	u.must(os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	u.must(os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte("---\n"+u.expand(joinDocuments(manifests...))), 0o600))
	return " shop " + dir
}

func TestUpgradeThatFailsHalfWayRecreatesNothingFurther(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.start("install" + u.chartOf(jobWithTag("app", "1"))).exits(0)
		u.deny("CREATE", "configmaps", "!request.dryRun")

		u.start("forcesync upgrade -y" + u.chartOf(plainConfigMap("new", "one"), jobWithTag("app", "2"))).exits(1)

		u.expectDeleted()
	})
}

func TestClaimThatLeavesARevisionWithADuplicateKeyNeedsAnApproval(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		sloppy := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n  key: one\n  key: two"
		u.start("forcesync install" + u.chartOf(sloppy, dataClaim)).exits(0)

		u.Expect(u.start("forcesync upgrade -y" + u.chartOf(sloppy)).exits(1)).To(containAll("LOSES", "1 unchanged"))
	})
}

func TestAtomicInstallThatFailsLeavesAClaimThatItHasAdopted(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.kubectlApply(dataClaim)
		atomic := map[bool]string{false: "--atomic", true: "--rollback-on-failure"}[u.isHelm4]

		u.start("forcesync install -y --take-ownership --timeout 2s " + atomic + u.chartOf(dataClaim, webDeployment("1"))).exits(1)

		u.Expect(u.livingUIDs("PersistentVolumeClaim")).To(HaveLen(1))
	})
}

func TestRefusedReinstallLeavesTheHistory(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		u.start("install" + u.chartOf(plainConfigMap("app", "one"))).exits(0)
		u.start("uninstall shop --keep-history").exits(0)

		u.start("forcesync install --replace" + u.chartOf(plainConfigMap("Not_A_Name", "one"))).exits(1)

		u.Expect(u.revisions()).To(Equal(map[string]string{"1": "uninstalled"}))
		u.start("forcesync install --replace" + u.chartOf(plainConfigMap("app", "one"))).exits(0)
		u.Expect(u.revisions()).To(Equal(map[string]string{"1": "superseded", "2": "deployed"}))
	})
}

func TestWhatLeavesTheChartGoesUnaskedIfNothingIsLost(t *testing.T) {
	withEachHelm(t, func(u *helmUser) {
		secret := "{apiVersion: v1, kind: Secret, metadata: {name: old}, stringData: {key: value}}"
		u.start("install" + u.chartOf(plainConfigMap("old", "one"), secret, u.merged(frozenConfigMap("app", "one"), "data: {old: key}"))).exits(0)
		next := u.chartOf(frozenConfigMap("app", "two"))
		if u.isHelm4 {
			u.Expect(u.start("forcesync upgrade -y --force-replace" + next).exits(1)).To(ContainSubstring("Leave that flag out"))
			u.expectDeleted()
		}

		u.Expect(u.start("forcesync upgrade -y" + next).exits(0)).To(ContainSubstring("1 to recreate, 2 to delete"))
	})
}
