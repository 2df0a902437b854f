package adminclient

import (
	"context"
	"iter"
	"maps"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
)

// list yields a list's items, and asks for pages as they are needed. It ends after an error.
func list[Page, Item any](ctx context.Context, c *Client, path string, query url.Values, open func(Page) (items []Item, next string)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		asked := url.Values{}
		maps.Copy(asked, query)
		for {
			p, err := Get[Page](ctx, c, path, asked)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			items, next := open(p)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			asked.Set("from", next)
		}
	}
}

// Accounts yields the accounts that the caller manages, by name.
func (c *Client) Accounts(ctx context.Context, query url.Values) iter.Seq2[auth.Account, error] {
	return list(ctx, c, "accounts", query, func(p admin.AccountPage) ([]auth.Account, string) { return p.Accounts, p.Next })
}

// Audit yields the audit log, newest first.
func (c *Client) Audit(ctx context.Context, query url.Values) iter.Seq2[admin.Event, error] {
	return list(ctx, c, "audit", query, func(p admin.EventPage) ([]admin.Event, string) { return p.Events, p.Next })
}

// Topics yields the topics by name.
func (c *Client) Topics(ctx context.Context, query url.Values) iter.Seq2[admin.Topic, error] {
	return list(ctx, c, "topics", query, func(p admin.TopicPage) ([]admin.Topic, string) { return p.Topics, p.Next })
}

// Messages yields a topic's messages: newest first for a key or an id, and otherwise in the order asked for.
func (c *Client) Messages(ctx context.Context, topic string, query url.Values) iter.Seq2[admin.Message, error] {
	return list(ctx, c, admin.Path("topics", topic, "messages"), query, func(p admin.MessagePage) ([]admin.Message, string) { return p.Messages, p.Next })
}

// Groups yields the groups by name.
func (c *Client) Groups(ctx context.Context, query url.Values) iter.Seq2[admin.Group, error] {
	return list(ctx, c, "groups", query, func(p admin.GroupPage) ([]admin.Group, string) { return p.Groups, p.Next })
}

// DeadLetterGroups yields the groups that have dead letters, by name.
func (c *Client) DeadLetterGroups(ctx context.Context, query url.Values) iter.Seq2[admin.DeadLetters, error] {
	return list(ctx, c, "dead-letters", query, func(p admin.DeadLetterPage) ([]admin.DeadLetters, string) { return p.Groups, p.Next })
}

// DeadLetters yields a group's dead letters, oldest first.
func (c *Client) DeadLetters(ctx context.Context, group string, query url.Values) iter.Seq2[admin.Message, error] {
	return list(ctx, c, admin.Path("dead-letters", group), query, func(p admin.MessagePage) ([]admin.Message, string) { return p.Messages, p.Next })
}

// Held yields the list of "timers" or of "transactions".
func (c *Client) Held(ctx context.Context, kind string, query url.Values) iter.Seq2[admin.Held, error] {
	return list(ctx, c, kind, query, func(p admin.HeldPage) ([]admin.Held, string) { return p.Messages, p.Next })
}
