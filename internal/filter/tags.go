package filter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
)

// tagSet matches by exact text: the hashes only save reading. Both are sorted,
// since a search among a few is quicker than a map.
type tagSet struct {
	tags   []string
	hashes []uint32
}

func selectsAll(text string) bool {
	whole := strings.TrimSpace(text)
	return whole == "" || whole == "*"
}

// splitTags returns them sorted, and each once.
func splitTags(text string) (tags []string) {
	for part := range strings.SplitSeq(text, "||") {
		// As Java trims, so that clients agree when they filter again.
		if tag := strings.TrimFunc(part, func(r rune) bool { return r <= ' ' }); tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func canonicalTags(text string) string {
	if selectsAll(text) {
		return "*"
	}
	return strings.Join(splitTags(text), "||")
}

func compileTags(text string) (Filter, error) {
	if selectsAll(text) {
		return nil, nil
	}
	set := &tagSet{tags: splitTags(text)}
	for _, tag := range set.tags {
		set.hashes = append(set.hashes, message.Hash([]byte(tag)))
	}
	slices.Sort(set.hashes)
	if len(set.tags) == 0 {
		return nil, fmt.Errorf("%w: %.40q names no tag; write TagA||TagB, or * for all messages", ErrInvalid, text)
	}
	return set, nil
}

func (s *tagSet) MayMatch(tagHash uint32) bool {
	_, found := slices.BinarySearch(s.hashes, tagHash)
	return found
}

func (s *tagSet) Match(p message.Properties) bool {
	_, found := slices.BinarySearch(s.tags, string(p.Get(message.PropertyTag)))
	return found
}
