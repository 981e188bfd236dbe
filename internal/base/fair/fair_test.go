package fair

import (
	"slices"
	"testing"
)

func TestGreedyCallersLeaveRoomForTheNext(t *testing.T) {
	var shares Shares
	var got []int
	for _, name := range []string{"ann", "bob", "cy", "dee"} {
		held := 0
		for shares.Take(name, 1, 1024) {
			held++
		}
		got = append(got, held)
	}
	if want := []int{768, 192, 48, 12}; !slices.Equal(got, want) {
		t.Errorf("they hold %v, want %v", got, want)
	}
	if shares.Add("ann", -768); !shares.Take("bob", 500, 1024) {
		t.Error("what was given back cannot be taken")
	}
}

func TestTheOnlyCallerAndTheFirstRequestAreNotHeldToAShare(t *testing.T) {
	var anybodys, first Shares
	got := []bool{anybodys.Take("", 1, 2), anybodys.Take("", 1, 2), anybodys.Take("", 1, 2), first.Take("ann", 2, 2), first.Take("bob", 1, 2)}
	if want := []bool{true, true, false, true, false}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
