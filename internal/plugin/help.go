package plugin

// The long help of the commands. docs/reference/commands.md is generated from it.

const rootHelp = `Make changes that need a delete and a create, safely, with or without the operator.

apply, replace, patch, finish, plan and wrap need nothing in the cluster. The other commands work with
the operator's ForceSyncs.

Every command takes -o json or -o yaml, and kubectl's connection flags, such as --context, -n and --as. They go after the word
forcesync. Colour is used only on a terminal, and not if NO_COLOR is set.

-f may be repeated. In a directory it reads the .yaml, .yml and .json files, with or without .gz. An
input without objects is an error, so that a failed helm template never becomes an empty set.`

const changeHelp = `

It plans the whole input first, and changes nothing if any of it is refused. It asks only before a
delete. What would lose data needs an approval of its own, which --yes does not give. It prunes nothing,
and refuses an object that a ForceSync owns. The annotations of a ForceSync's manifests work here too.

Before a delete, it saves the old and the new object in a journal: Secrets in the object's namespace.
If it is interrupted, the same command or kubectl forcesync finish goes on from there. It needs no operator.

With -o json it prints a line for each event, whose type is plan, event, waiting or result. The exit code
is 0 or 1, except in a dry run.`

const applyHelp = changeHelp + `

Helm hooks in the input are given waves, as by wrap --hooks=ordinary. An object that the command creates
gets the annotation forcesync.dev/revision, by which a later run knows that it has been recreated already.
kubectl's last-applied-configuration is kept right, but is not added to a Secret. So after the command has
created a Secret, a client-side apply warns once, and removes no key that time.`

const planHelp = `Show what plain manifests or ForceSyncs would create, update, recreate or delete, and what would be
refused. It sends only reads and dry runs, and needs no operator. It acts with your rights, and a dry run
needs the same ones as a write. For a tenant's rights, plan the plain manifests with
--as system:serviceaccount:NAMESPACE:forcesync.

Exit codes: 0 no change, 2 creates and updates only, 3 a recreate or a delete, 1 a refusal or an error.

The diff compares the live object with the server's answer to a dry run, so it includes defaults. Secret
and env values are masked, and so are the strings of an object from a Secret source. Everything else is
shown, including a ConfigMap's data and a container's arguments.

Plain manifests are one set with default settings, and nothing is pruned. For other settings, plan the
output of wrap --spec. A field that has left a manifest shows as removed if --field-manager owns it: pass
kubectl for kubectl apply --server-side, or helm, which also leaves hooks out. Client-side apply needs
no flag. For a Helm release, helm forcesync upgrade --dry-run is more exact.

A ForceSync is planned as it would be once the file is applied, with the status of the one in the cluster.
So prunes, finished Jobs, lock-outs and approval IDs are the operator's. suspend and dryRun are ignored.
Without the CRD or the right to patch the ForceSync, plan goes by the file alone, and says so. A source in
the input stands in for the one in the cluster.

What plan cannot know:
- An object whose namespace or CRD is created by the same set is listed, but cannot be rehearsed.
- The plain manifests and each ForceSync are separate sets, which do not see what the others would create.
- The values that a patch restores are in the operator's journal, so that ending has no diff.
- Approval IDs of Secrets, and of objects from Secret sources, need the operator's hash key. So does telling
  whether such a Job would run again. For those, apply the ForceSync with dryRun: true.

With -o, the result has summary (create, update, recreate, delete, refuse, unchanged) and objects. Each
object has apiVersion, kind, name and action, and where they apply namespace, forceSync, patch, reason,
message, fields, approvalID and diff.`

const wrapHelp = `Turn plain manifests into a ForceSync, without contacting a cluster. It sets a namespace only if -n is
given. The output holds the Secrets' values, as the input does. Apply it with --server-side, because a
client-side apply cannot store a source above 256 KiB.

Where the objects go:
- Secrets go into Secrets named NAME-forcesync-1, -2 and so on, gzipped above 128 KiB.
- The rest goes into spec.manifests, up to 128 KiB of JSON.
- Above that, it is gzipped in ConfigMaps of the same names. Custom resources then go with the Secrets,
  because the view role reads every ConfigMap.

A source holds at most 1 MiB. Each is listed with its digest, so half of a release is never synced. A Secret
source has a random salt, so that its digest confirms no guess of a password. The output therefore differs
on each run, though no object gets a new revision.

An old source may hold old passwords. So the operator deletes one when its ForceSync stops listing it or is
deleted, provided that it has read the source, the content is still the same, and no other ForceSync lists
it. It knows these sources by the label forcesync.dev/source-of=NAME. Remove the label to keep one.

A Secret that follows a "# Source:" comment, or has the label app.kubernetes.io/managed-by: Helm, is marked
as a chart's. Replacing one of its non-empty values then needs an approval. Dropping a key does not.

Helm hooks: a ForceSync cannot tell an install from an upgrade, so wrap takes only the hooks that it can run
as Helm would, and prints a note for each.
- A hook for both pre-install and pre-upgrade gets a wave of -1000 or lower.
- One for both post-install and post-upgrade gets a wave of 1000 or higher.
- Any other choice of those four is refused. So is a hook other than a Job that hook-succeeded should remove.
- Hooks for tests, deletes and rollbacks are left out.
Each hook has a wave of its own, by weight and then by name, unless it has a forcesync.dev/wave other than 0.
Its Job or Pod runs again for each release that differs, Secrets' values aside. With --hooks=ordinary, no hook
is refused or removed, and a Job runs once for each change of its own manifest.

The file of --spec has fields of the spec, without the line "spec:". An unknown field, manifests or
manifestsFrom, or a field that disagrees with a flag is an error. A field without a value is unset.`

const statusHelp = `Show what is wrong with a ForceSync and what it is waiting for.

The rows come in this order: refused, held, failed, work under way, and a dry run's plan. ACTION is the last
thing done to the object or, for a held change or a dry run, the plan. Without --all, these objects are only
counted: those that are synced or wait for another object, those after the first 10 with the same action and
state, and those after the first 3 with the same cause.

With -o it prints the whole status, once for each change. The spec is left out, because it may hold Secrets.`

const approveHelp = `Show what a held delete would lose, and let it go ahead.

OBJECT is KIND/NAME, KIND/NAMESPACE/NAME, a name alone or an approval ID. Without one, everything that is
held is approved. Prunes that merely wait are approved only if nothing else is held.

An approval covers only the UID and the revision that were shown. If either changes while the question is
open, nothing is approved. The IDs are added to the annotation forcesync.dev/approve, as the field manager
forcesync-cli. That takes the rights get and patch on the ForceSync.`

const syncHelp = `Ask for a sync now, and for a retry of what was refused or restored.

It sets the annotation forcesync.dev/requested-at. With --wait it shows progress until the operator has answered
that request for the latest spec. It exits 0 if the ForceSync is Ready, or is a dry run without a refusal. It
exits 1 if that is Stalled or suspended, or still waits after --timeout, such as for an approval.`

const suspendHelp = `

It sets spec.suspend as the field manager forcesync-cli, and resume gives that field up again. Leave the field
out of the ForceSync's manifest: a suspension then outlasts kubectl apply, helm upgrade and Flux. If the manifest
does set it, its next apply may undo the command or conflict with it. With -o, the result has suspend and changed.`

const pauseHelp = `Have the operator leave one object alone for a while, so that you can change it by hand.

Until the time is up, no ForceSync updates, patches, recreates or prunes the object, and a paused claim does not
grow. A replacement under way is finished. Afterwards your changes are undone like any other drift.

Its ForceSync is not Ready meanwhile, and goes on syncing its other objects. But an edit of the paused object's
manifest holds its wave and the later ones, and the later ones also wait while it is unhealthy. If the ForceSync
is deleted, a paused object is left in place, and so is what a paused workload may need.

It sets the annotation forcesync.dev/paused-until, which takes the rights get and patch on the object. With -o,
the result has pausedUntil.`

const helmHelp = `Run helm %s, and recreate the objects that Helm cannot change in place.

It takes all of Helm's own arguments and flags, and those below. Before Helm writes anything, it plans the
whole release, and stops Helm if any of it is refused. It asks only before a delete. What would lose data
needs an approval of its own, which --yes does not give. Helm's output and exit code pass through, and
the plugin writes to standard error.

With --dry-run it only shows the plan, on standard output, and -o json gives a line for each object. It exits
0 for no change, 2 for creates and updates, 3 for a recreate or a delete, and 1 for a refusal. After any code
but 0, Helm adds that the plugin "exited with error".`
