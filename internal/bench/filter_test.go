package bench

import "testing"

func TestFiltersPassOverTheBacklogAndFindEveryMatch(t *testing.T) {
	topic := freshTopic(t, 8)
	backlog, sent, err := topic.FillSparse(t.Context(), SparseConfig{SendConfig: smallLoad(Limit{Messages: 3000}), OneIn: 100})
	wantMessages(t, sent, err, 3000)
	for _, filter := range []Filter{ByTag, BySQL} {
		result, err := topic.Sift(t.Context(), backlog, filter)
		wantMessages(t, result, err, 3000)
		if result.Matches != 30 {
			t.Errorf("by %s: got %d matches, want 30", filter, result.Matches)
		}
	}
	backlog.leastMatches++
	if _, err := topic.Sift(t.Context(), backlog, ByTag); err == nil {
		t.Error("a missing match is no error")
	}
}

func TestMatchesFallInEveryQueue(t *testing.T) {
	queues := map[int64]bool{}
	for number := range int64(200_000) {
		if isMatch(number, 1000) {
			queues[number%16] = true
		}
	}
	if len(queues) != 16 {
		t.Fatalf("the matches are in %d of 16 queues", len(queues))
	}
}
