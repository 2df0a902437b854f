package filter

import "bytes"

// truth is SQL's three-valued logic.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

type operator uint8

const (
	// Values.
	opProperty operator = iota
	opString
	opNumber

	// Conditions.
	opConstant
	opAnd
	opOr
	opNot
	opSaysTrue
	opIsMissing
	opIsUnknown
	opEqualStrings
	opEqualNumbers
	opEqualTruths
	opLess
	opIn
	opContains
	opStartsWith
	opEndsWith
)

// node is a part of a SQL expression. It is a struct and not an interface so
// that the compiler sees that a message's values can stay on the stack.
type node struct {
	op          operator
	constant    truth // Of opConstant, and of a test whose property is missing.
	slot        int   // Where a property is among the values.
	left, right *node
	terms       []*node // Of AND and OR, flat so that a long list needs no stack.
	text        []byte
	number      number
	set         map[string]bool
}

// values holds one message's properties by slot, nil where missing.
type values [][]byte

func (n *node) isCondition() bool { return n.op >= opConstant }

func (n *node) evaluate(v values) truth {
	switch n.op {
	case opAnd:
		return n.combine(v, no)
	case opOr:
		return n.combine(v, yes)
	case opNot:
		return -n.left.evaluate(v)
	case opIsMissing:
		return truthOf(n.left.isMissing(v))
	case opIsUnknown:
		return truthOf(n.left.evaluate(v) == unknown)
	case opEqualStrings:
		left, right := n.left.asText(v), n.right.asText(v)
		return equality(left == nil, right == nil, truthOf(bytes.Equal(left, right)))
	case opEqualNumbers:
		return equality(n.left.isMissing(v), n.right.isMissing(v), n.hasOrder(v, 0))
	case opEqualTruths:
		left, right := n.left.evaluate(v), n.right.evaluate(v)
		return equality(left == unknown, right == unknown, truthOf(left == right))
	case opLess:
		return n.hasOrder(v, -1)
	case opConstant:
		return n.constant
	default:
		return n.test(n.left.asText(v))
	}
}

// combine stops at the first term that decides the whole list.
func (n *node) combine(v values, decisive truth) truth {
	result := -decisive
	for _, term := range n.terms {
		switch term.evaluate(v) {
		case decisive:
			return decisive
		case unknown:
			result = unknown
		}
	}
	return result
}

// equality keeps RocketMQ's lopsided rule for nulls: with SQL's, 'x' <> a would
// stop selecting messages that lack a.
func equality(leftNull, rightNull bool, otherwise truth) truth {
	switch {
	case rightNull:
		return truthOf(leftNull)
	case leftNull:
		return unknown
	default:
		return otherwise
	}
}

func (n *node) hasOrder(v values, order int) truth {
	left, leftOK := n.left.asNumber(v)
	right, rightOK := n.right.asNumber(v)
	if !leftOK || !rightOK {
		return unknown
	}
	return truthOf(left.compare(right) == order)
}

// test evaluates the conditions that look at a single text.
func (n *node) test(text []byte) truth {
	if text == nil {
		return n.constant
	}
	switch n.op {
	case opIn:
		return truthOf(n.set[string(text)])
	case opContains:
		return truthOf(bytes.Contains(text, n.text))
	case opStartsWith:
		return truthOf(bytes.HasPrefix(text, n.text))
	case opEndsWith:
		return truthOf(bytes.HasSuffix(text, n.text))
	default:
		return truthOf(bytes.EqualFold(text, []byte("true")))
	}
}

func (n *node) isMissing(v values) bool { return n.op == opProperty && v[n.slot] == nil }

func (n *node) asText(v values) []byte {
	if n.op == opProperty {
		return v[n.slot]
	}
	return n.text
}

func (n *node) asNumber(v values) (number, bool) {
	if n.op == opNumber {
		return n.number, true
	}
	return parseNumber(n.asText(v))
}
