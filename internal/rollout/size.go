package rollout

import (
	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A ForceSync has to fit in etcd's 1.5 MiB with its status, or what was done could not be recorded.
const (
	storableBytes = 1440 << 10
	// recordBytes is a record without its names, and replacementBytes a replacement without its fields.
	recordBytes      = 290
	replacementBytes = 180
	leftoverBytes    = 130
	allMessageBytes  = 256 << 10
)

func recordSize(ref tenant.Ref) int {
	return recordBytes + len(ref.APIVersion) + len(ref.Kind) + len(ref.Namespace) + len(ref.Name)
}

func replacementSize(fields []string) int {
	size := replacementBytes
	for _, field := range fields {
		size += len(field) + len(`"",`)
	}
	return size
}

// statusRoom is what the spec and the metadata leave for the status.
func (p *pass) statusRoom() int {
	room := storableBytes
	for _, inline := range p.spec.Manifests {
		room -= len(inline.Raw)
	}
	for _, patch := range p.spec.Patches {
		room -= len(patch.Manifest.Raw) + recordBytes
	}
	for _, value := range p.ForceSync.Annotations {
		room -= len(value)
	}
	return room
}

func (p *pass) refuseOversizedStatus(members []*member) error {
	if p.preview != nil {
		return nil
	}
	room, unrecorded := p.statusRoom()-replacementBytes, map[key]bool{}
	for _, m := range members {
		room, unrecorded[m.key] = room-recordSize(m.ref), true
	}
	if room < 0 {
		return refusal.New(v1alpha1.ReasonTooLarge, "The ForceSync and its status would not fit in etcd. Move manifests to spec.manifestsFrom, or split it.")
	}
	for _, record := range p.ForceSync.Status.Objects {
		// What has left keeps its record until it is pruned, which is after the members are synced.
		if !unrecorded[keyOf(&record)] && p.spec.Prune {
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
	room := p.statusRoom()
	for _, it := range p.items {
		room -= recordSize(it.ref()) + leftoverBytes*len(it.record.Leftovers)
	}
	return room
}

// replacementRoom is how many replacements the status can hold at once.
func (p *pass) replacementRoom() int {
	largest := replacementBytes
	for _, it := range p.items {
		if it.plan.Recreate != nil {
			largest = max(largest, replacementSize(it.plan.Recreate.Fields))
		}
		if it.record.Replacement != nil {
			largest = max(largest, replacementSize(it.record.Replacement.Fields))
		}
	}
	return max(1, p.spareRoom()/largest)
}

// records returns the entries for the status. What is only for display goes to the first ones that have room.
func (p *pass) records(items []*item) []v1alpha1.ObjectStatus {
	room, messageRoom := p.spareRoom(), allMessageBytes
	for _, it := range where(items, func(it *item) bool { return it.record.InFlight() }) {
		room -= replacementSize(it.record.Replacement.Fields)
	}
	var records []v1alpha1.ObjectStatus
	for _, it := range items {
		record := *it.record.DeepCopy()
		if record.Replacement != nil && !record.InFlight() {
			if room -= replacementSize(record.Replacement.Fields); room < 0 {
				record.Replacement = nil
			}
		}
		if room -= len(record.Admitted) + len(`"admitted":"",`)*min(1, len(record.Admitted)); room < 0 {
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
		records = append(records, record)
	}
	return records
}
