package replace

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestLargestAcceptedLeavesOutOnlyWhatFails(t *testing.T) {
	g := NewWithT(t)
	var lastPassed []int
	accepted, err := LargestAccepted([]int{1, 2, 3, 4, 5, 6, 7}, func(items []int) (bool, error) {
		if slices.Contains(items, 3) || slices.Contains(items, 6) {
			return false, nil
		}
		lastPassed = items
		return true, nil
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(accepted).To(ConsistOf(1, 2, 4, 5, 7))
	g.Expect(lastPassed).To(Equal(accepted))
}
