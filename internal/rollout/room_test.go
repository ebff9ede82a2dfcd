package rollout

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/kinds"
)

func TestSetsSeeTheRoomThatOthersKeepInTheirNamespace(t *testing.T) {
	type byNamespace = map[string][]kinds.Demand
	waiting, gone := kinds.Demand{Replaces: true}, kinds.Demand{Replaces: true, Gone: true}
	for name, test := range map[string]struct {
		reserved []byNamespace
		want     []kinds.Demand
	}{
		"same namespace":        {[]byNamespace{{"shop": {waiting, gone}}}, []kinds.Demand{waiting, gone}},
		"another namespace":     {[]byNamespace{{"blog": {waiting}}}, nil},
		"only the latest":       {[]byNamespace{{"shop": {waiting}}, {"shop": {gone}}}, []kinds.Demand{gone}},
		"given back":            {[]byNamespace{{"shop": {waiting}}, nil}, nil},
		"given back in one":     {[]byNamespace{{"shop": {waiting}, "blog": {gone}}, {"blog": {gone}}}, nil},
		"given back in another": {[]byNamespace{{"shop": {waiting}, "blog": {gone}}, {"shop": {waiting}}}, []kinds.Demand{waiting}},
	} {
		t.Run(name, func(t *testing.T) {
			g, rooms := NewWithT(t), &Rooms{}
			holder, neighbour := &Cache{Rooms: rooms}, &Cache{Rooms: rooms}

			for _, demands := range test.reserved {
				holder.reserve(demands)
			}
			neighbour.reserve(nil)

			g.Expect(rooms.of("shop").ofOthers(neighbour)).To(Equal(test.want))
			g.Expect(rooms.of("shop").ofOthers(holder)).To(BeEmpty(), "a set does not wait for itself")
		})
	}
}
