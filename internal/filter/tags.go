package filter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
)

// tagSet matches by exact text: the hashes only save reading.
type tagSet struct {
	tags   map[string]bool
	hashes map[uint32]bool
}

func selectsAll(text string) bool {
	whole := strings.TrimSpace(text)
	return whole == "" || whole == "*"
}

func splitTags(text string) (tags []string) {
	for part := range strings.SplitSeq(text, "||") {
		// As Java trims, so that clients agree when they filter again.
		if tag := strings.TrimFunc(part, func(r rune) bool { return r <= ' ' }); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

func canonicalTags(text string) string {
	if selectsAll(text) {
		return "*"
	}
	tags := splitTags(text)
	slices.Sort(tags)
	return strings.Join(slices.Compact(tags), "||")
}

func compileTags(text string) (Filter, error) {
	if selectsAll(text) {
		return nil, nil
	}
	set := tagSet{tags: map[string]bool{}, hashes: map[uint32]bool{}}
	for _, tag := range splitTags(text) {
		set.tags[tag], set.hashes[message.Hash([]byte(tag))] = true, true
	}
	if len(set.tags) == 0 {
		return nil, fmt.Errorf("%w: %.40q names no tag; write TagA||TagB, or * for all messages", ErrInvalid, text)
	}
	return set, nil
}

func (s tagSet) MayMatch(tagHash uint32) bool { return s.hashes[tagHash] }

func (s tagSet) Match(p message.Properties) bool { return s.tags[string(p.Get(message.PropertyTag))] }
