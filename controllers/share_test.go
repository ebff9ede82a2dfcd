package controllers

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
)

func TestEachNamespaceGetsHalfOfTheFreeWorkers(t *testing.T) {
	g, s := NewWithT(t), newShares(16)
	request := func(namespace string, number int) ctrl.Request {
		return ctrl.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: fmt.Sprint(number)}}
	}
	var granted []int
	for _, namespace := range []string{"a", "b", "c", "d", "e"} {
		count := 0
		for number := range 20 {
			if s.take(request(namespace, number)) {
				count++
			}
		}
		granted = append(granted, count)
	}
	g.Expect(granted).To(Equal([]int{8, 4, 2, 1, 1}))

	g.Expect(s.take(request("a", 8))).To(BeFalse())
	var woken []ctrl.Request
	for range 8 {
		woken = append(woken, s.giveBack("a")...)
	}
	g.Expect(woken).To(And(HaveLen(12), HaveEach(HaveField("Namespace", "a"))), "each that waits is woken once")
}
