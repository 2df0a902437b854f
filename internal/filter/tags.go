package filter

import (
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
)

// tagSet matches by exact text: the hashes only save reading.
type tagSet struct {
	tags   map[string]bool
	hashes map[uint32]bool
}

func compileTags(text string) (Filter, error) {
	if whole := strings.TrimSpace(text); whole == "" || whole == "*" {
		return nil, nil
	}
	set := tagSet{tags: map[string]bool{}, hashes: map[uint32]bool{}}
	for part := range strings.SplitSeq(text, "||") {
		// As Java trims, so that clients agree when they filter again.
		if tag := strings.TrimFunc(part, func(r rune) bool { return r <= ' ' }); tag != "" {
			set.tags[tag], set.hashes[message.Hash([]byte(tag))] = true, true
		}
	}
	if len(set.tags) == 0 {
		return nil, fmt.Errorf("%w: %.40q names no tag; write TagA||TagB, or * for all messages", ErrInvalid, text)
	}
	return set, nil
}

func (s tagSet) MayMatch(tagHash uint32) bool { return s.hashes[tagHash] }

func (s tagSet) Match(p message.Properties) bool { return s.tags[string(p.Get(message.PropertyTag))] }
