package rollout

import (
	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// The records have to fit in Options.StatusRoom, or what was done could not be stored.
const (
	// recordBytes is a record without its names, and replacementBytes a replacement without its fields.
	recordBytes      = 290
	replacementBytes = 180
	approvalBytes    = 170
	revertBytes      = 80
	waitBytes        = 40
	leftoverBytes    = 160
	allMessageBytes  = 256 << 10
)

func recordSize(ref tenant.Ref) int {
	return recordBytes + len(ref.APIVersion) + len(ref.Kind) + len(ref.Namespace) + len(ref.Name)
}

// hashSize is what an optional hash takes, with its key.
func hashSize(hash string) int { return len(hash) + len(`"recreateOn":"",`)*min(1, len(hash)) }

func (p *pass) replacementSize(fields []string) int {
	size := replacementBytes
	if len(p.options.Approvals) > 0 {
		size += approvalBytes + len(p.options.ApprovalOrigin.Manager)
	}
	for _, field := range fields {
		size += len(field) + len(`"",`)
	}
	return size
}

func refuseOversizedStatus(members []*member, records []v1alpha1.ObjectStatus, options *Options) error {
	room, unrecorded := options.StatusRoom-replacementBytes, map[key]bool{}
	for _, m := range members {
		room, unrecorded[m.key] = room-recordSize(m.ref), true
	}
	if room < 0 {
		return refusal.New(v1alpha1.ReasonTooLarge, "The ForceSync and its status would not fit in etcd. Move manifests to spec.manifestsFrom, or split it.")
	}
	for _, record := range records {
		// What has left keeps its record until it is pruned, which is after the members are synced.
		if !unrecorded[keyOf(&record)] && options.Prune {
			room -= recordSize(record.ObjectReference)
		}
		delete(unrecorded, keyOf(&record))
	}
	if room < 0 && len(unrecorded) > 0 {
		return refusal.New(v1alpha1.ReasonTooLarge,
			"The status has no room for the new objects beside those that wait to be pruned. Add and remove fewer objects in one edit.")
	}
	return nil
}

func (p *pass) spareRoom() int {
	room := p.options.StatusRoom
	for _, it := range p.items {
		room -= recordSize(it.ref()) + hashSize(it.record.RecreateOn) + leftoverBytes*len(it.record.Leftovers)
		if it.record.Patch != nil {
			room -= revertBytes * len(it.record.Patch.Reverts)
		}
		if it.record.WaitingSince != nil {
			room -= waitBytes
		}
	}
	return room
}

// replacementRoom is how many replacements the status can hold at once.
func (p *pass) replacementRoom(planned []*decision) int {
	largest := replacementBytes
	for _, d := range planned {
		if d.plan.Recreate != nil {
			largest = max(largest, p.replacementSize(d.plan.Recreate.Fields))
		}
	}
	for _, it := range p.items {
		if it.record.Replacement != nil {
			largest = max(largest, p.replacementSize(it.record.Replacement.Fields))
		}
	}
	return max(1, p.spareRoom()/largest)
}

// objects returns the records to store. What is only for display goes to the first ones that have room.
func (p *pass) objects(items []*item) []Object {
	room, messageRoom := p.spareRoom(), allMessageBytes
	for _, it := range where(items, func(it *item) bool { return it.record.InFlight() }) {
		room -= p.replacementSize(it.record.Replacement.Fields)
	}
	var objects []Object
	for _, it := range items {
		record := *it.record.DeepCopy()
		if record.Replacement != nil && !record.InFlight() {
			if room -= p.replacementSize(record.Replacement.Fields); room < 0 {
				record.Replacement = nil
			}
		}
		if room -= hashSize(record.Admitted); room < 0 {
			record.Admitted = ""
		}
		text := len(record.Message)
		if record.Attempt != nil {
			text += len(record.Attempt.Cause)
		}
		// JSON escapes the quotes in a message.
		text += text / 4
		if text <= min(room, messageRoom) {
			room, messageRoom = room-text, messageRoom-text
		} else if record.Message = ""; record.Attempt != nil {
			record.Attempt.Cause = ""
		}
		objects = append(objects, Object{record, it.phase, it.live})
	}
	return objects
}
