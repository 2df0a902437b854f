package console

import (
	"cmp"
	"iter"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

func topicListing(v *visit, query url.Values) listing[admin.Topic] {
	return listing[admin.Topic]{
		open: func(c *adminclient.Client, query url.Values) iter.Seq2[admin.Topic, error] {
			return c.Topics(v.ctx, query)
		},
		query:   query,
		compare: func(a, b admin.Topic) int { return cmp.Compare(a.Name, b.Name) },
		cursor:  topicName,
		byName:  true,
	}
}

func topicName(t admin.Topic) string { return t.Name }

// addTopic sums up a topic's parts, and shows any restriction that one of them has.
func addTopic(sum *admin.Topic, part admin.Topic) {
	sum.ReadQueues, sum.WriteQueues, sum.Messages = sum.ReadQueues+part.ReadQueues, sum.WriteQueues+part.WriteQueues, sum.Messages+part.Messages
	sum.Readable, sum.Writable, sum.Ordered = sum.Readable && part.Readable, sum.Writable && part.Writable, sum.Ordered || part.Ordered
	sum.Duplicates, sum.Conflicts = sum.Duplicates+part.Duplicates, sum.Conflicts+part.Conflicts
	sum.Groups = union(sum.Groups, part.Groups)
}

func listTopics(v *visit) error {
	p, err := topicListing(v, url.Values{"contains": {v.field("q")}, "all": {v.field("all")}}).page(v)
	if err != nil {
		return err
	}
	p.Items = fold(p.Items, topicName, addTopic)
	return v.render("topics", say("Topics"), p)
}

// topicView is a topic in the whole cluster.
type topicView struct {
	admin.Topic
	Parts []admin.Topic
	// Fullest is the most messages that a queue keeps.
	Fullest int64
}

func (v *visit) topicPath(below ...string) string {
	return admin.Path(append([]string{"topics", v.r.PathValue("topic")}, below...)...)
}

func (v *visit) topic() (t topicView, err error) {
	answers, err := ask[admin.Topic](v, v.topicPath(), nil)
	if err != nil {
		return t, err
	}
	t.Parts = valuesOf(answers)
	t.Topic = fold(t.Parts, topicName, addTopic)[0]
	return t, nil
}

func showTopic(v *visit) error {
	t, err := v.topic()
	if err != nil {
		return err
	}
	for _, part := range t.Parts {
		for _, q := range part.Queues {
			t.Fullest = max(t.Fullest, q.Max-q.Min)
		}
	}
	return v.render("topic", named(t.Name), t)
}
