package policy

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyWholeIDsInTheAnnotationApprove(t *testing.T) {
	const a, b = "0123456789ab", "ba9876543210"
	for annotation, want := range map[string][]string{
		"":                             nil,
		a:                              {a},
		a + "," + b:                    {a, b},
		" " + a + " ,\n\t" + b + ",":   {a, b},
		"true,*,all, " + b:             {b},
		a[:11] + "," + a + "0":         nil,
		"0123456789AB,0123456789ag":    nil,
		a + ";" + b + `,"` + a + `",x`: nil,
	} {
		NewWithT(t).Expect(ApprovalIDs(annotation)).To(HaveExactElements(want), "in %q", annotation)
	}
}

// The ID is the start of: printf old-uid/delete | sha256sum
func TestApprovalIDIsPinned(t *testing.T) {
	NewWithT(t).Expect(ApprovalID("old-uid", "delete")).To(Equal("14dd1a366454"))
}
