package filter

import (
	"maps"

	"github.com/apogeemq/apogee/internal/message"
)

// tagHashes is a set of tags by hash. Nil rules nothing out.
type tagHashes map[uint32]bool

// possibleTags returns a set that holds every tag with which n can evaluate to
// want. The tag is the property in tagSlot.
func (n *node) possibleTags(tagSlot int, want truth) tagHashes {
	isTag := func(n *node) bool { return n.op == opProperty && n.slot == tagSlot }
	switch {
	case n.op == opNot:
		return n.left.possibleTags(tagSlot, -want)
	case n.op == opAnd && want == yes, n.op == opOr && want == no:
		return tagsOfAll(n.terms, tagSlot, want)
	case n.op == opAnd, n.op == opOr:
		return tagsOfAny(n.terms, tagSlot, want)
	case want == no:
		return nil
	case n.op == opEqualStrings && isTag(n.left) && n.right.op == opString:
		return tagHashes{message.Hash(n.right.text): true}
	case n.op == opEqualStrings && isTag(n.right) && n.left.op == opString:
		return tagHashes{message.Hash(n.left.text): true}
	case n.op == opIn && isTag(n.left):
		hashes := tagHashes{}
		for tag := range n.set {
			hashes[message.Hash([]byte(tag))] = true
		}
		return hashes
	default:
		return nil
	}
}

func tagsOfAll(terms []*node, tagSlot int, want truth) (common tagHashes) {
	for _, term := range terms {
		if hashes := term.possibleTags(tagSlot, want); hashes != nil {
			if common != nil {
				maps.DeleteFunc(hashes, func(hash uint32, _ bool) bool { return !common[hash] })
			}
			common = hashes
		}
	}
	return common
}

func tagsOfAny(terms []*node, tagSlot int, want truth) tagHashes {
	union := tagHashes{}
	for _, term := range terms {
		hashes := term.possibleTags(tagSlot, want)
		if hashes == nil {
			return nil
		}
		maps.Copy(union, hashes)
	}
	return union
}
