// Package ownership is arithmetic on managedFields: who owns what, and moving that between managers.
package ownership

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Owner identifies an entry of managedFields.
type Owner struct {
	Manager     string                            `json:"manager"`
	Operation   metav1.ManagedFieldsOperationType `json:"operation"`
	Subresource string                            `json:"subresource,omitempty"`
}

// PatchPrefix starts the name of every patch's field manager.
const PatchPrefix = "forcesync/"

// IsPatch reports whether the entry is that of a ForceSync's patch.
func (o Owner) IsPatch() bool { return strings.HasPrefix(o.Manager, PatchPrefix) }

// Applier is the entry that a manager's server-side applies make.
func Applier(manager string) Owner {
	return Owner{Manager: manager, Operation: metav1.ManagedFieldsOperationApply}
}

// Updater is the entry that a manager's other writes make.
func Updater(manager string) Owner {
	return Owner{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate}
}

// Entries returns the entries that a manager's writes can make.
func Entries(manager string) []Owner {
	return []Owner{Applier(manager), Updater(manager), {manager, metav1.ManagedFieldsOperationUpdate, "resize"}}
}

// Table is an object's managedFields. Its methods never change the receiver.
type Table struct {
	apiVersion string
	rows       []row
}

type row struct {
	owner  Owner
	entry  metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

// Of parses the managedFields of object.
func Of(object *unstructured.Unstructured) (Table, error) {
	table := Table{apiVersion: object.GetAPIVersion()}
	for _, entry := range object.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		fields, err := ParseFields(entry.FieldsV1.GetRawBytes())
		if err != nil {
			return Table{}, fmt.Errorf("parse the managed fields of %q: %w", entry.Manager, err)
		}
		table.rows = append(table.rows, row{Owner{entry.Manager, entry.Operation, entry.Subresource}, entry, fields})
	}
	return table, nil
}

// ParseFields reads a set in the FieldsV1 format. No text is the empty set.
func ParseFields(text []byte) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if len(text) == 0 {
		return fields, nil
	}
	return fields, fields.FromJSON(bytes.NewReader(text))
}

// Entries turns the table back into managedFields.
func (t Table) Entries() ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	for _, row := range t.rows {
		if row.fields.Empty() {
			continue
		}
		text, err := row.fields.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("encode the managed fields of %q: %w", row.owner.Manager, err)
		}
		row.entry.FieldsV1 = metav1.NewFieldsV1(string(text))
		entries = append(entries, row.entry)
	}
	return entries, nil
}

// Owners lists those who own something outside the status, which no manifest or patch sets.
func (t Table) Owners() []Owner {
	var owners []Owner
	for _, row := range t.rows {
		if row.owner.Subresource != "status" && !row.fields.Empty() && !slices.Contains(owners, row.owner) {
			owners = append(owners, row.owner)
		}
	}
	return owners
}

// OwnersOf lists those who own path.
func (t Table) OwnersOf(path fieldpath.Path) []Owner {
	return slices.DeleteFunc(t.Owners(), func(owner Owner) bool {
		return !slices.ContainsFunc(t.rows, func(row row) bool { return row.owner == owner && row.fields.Has(path) })
	})
}

// Fields returns what any of owners owns.
func (t Table) Fields(owners ...Owner) *fieldpath.Set {
	fields := fieldpath.NewSet()
	for _, row := range t.rows {
		if slices.Contains(owners, row.owner) {
			fields = fields.Union(row.fields)
		}
	}
	return fields
}

// Others returns what anybody but owners owns.
func (t Table) Others(owners ...Owner) *fieldpath.Set {
	return t.Fields(slices.DeleteFunc(t.Owners(), func(owner Owner) bool { return slices.Contains(owners, owner) })...)
}

// Give adds fields to what owner has.
func (t Table) Give(owner Owner, fields *fieldpath.Set) Table {
	// An entry that was emptied starts afresh, in the version that the object is read in.
	t.rows = slices.DeleteFunc(slices.Clone(t.rows), func(row row) bool { return row.owner == owner && row.fields.Empty() })
	if at := slices.IndexFunc(t.rows, func(row row) bool { return row.owner == owner }); at >= 0 {
		t.rows[at].fields = t.rows[at].fields.Union(fields)
		return t
	}
	now := metav1.Now()
	t.rows = append(t.rows, row{owner, metav1.ManagedFieldsEntry{
		Manager: owner.Manager, Operation: owner.Operation, Subresource: owner.Subresource,
		APIVersion: t.apiVersion, Time: &now, FieldsType: "FieldsV1",
	}, fields})
	return t
}

// Release takes fields away from owners.
func (t Table) Release(fields *fieldpath.Set, owners ...Owner) Table {
	t.rows = slices.Clone(t.rows)
	for i, row := range t.rows {
		if slices.Contains(owners, row.owner) {
			t.rows[i].fields = row.fields.Difference(fields)
		}
	}
	return t
}

// Forget leaves paths, and everything below them, without an owner.
func (t Table) Forget(paths *fieldpath.Set) Table {
	all := t.Fields(t.Owners()...)
	return t.Release(all.Difference(all.RecursiveDifference(paths)), t.Owners()...)
}

// InOneVersion returns the table with every entry in the version that the object is read in.
func (t Table) InOneVersion() Table {
	before := t.rows
	t.rows = nil
	for _, row := range before {
		t = t.Give(row.owner, row.fields)
	}
	return t
}

// Equal reports whether everybody owns the same in both tables.
func (t Table) Equal(other Table) bool {
	return !slices.ContainsFunc(append(t.Owners(), other.Owners()...), func(owner Owner) bool {
		return !t.Fields(owner).Equals(other.Fields(owner))
	})
}

// Losers names the managers, other than winner, who own less in after.
func (t Table) Losers(after Table, winner string) []string {
	var managers []string
	for _, owner := range t.Owners() {
		if owner.Manager != winner && !t.Fields(owner).Difference(after.Fields(owner)).Empty() {
			managers = append(managers, owner.Manager)
		}
	}
	return managers
}
