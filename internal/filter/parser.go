package filter

import (
	"fmt"
	"slices"
	"strings"
)

// MaxNesting is how deep parentheses and NOT may go, which bounds the stack.
const MaxNesting = 100

var (
	reservedWords = []string{"AND", "BETWEEN", "IN", "IS", "NOT", "NULL", "OR"}
	searches      = map[string]operator{"CONTAINS": opContains, "STARTSWITH": opStartsWith, "ENDSWITH": opEndsWith}
)

// parser has a method for each level of precedence, loosest first.
type parser struct {
	scanner
	depth int
	slots map[string]int // Of the properties named so far.
}

// operand is a node with its first token, for errors about its type.
type operand struct {
	*node
	first token
}

func parseSQL(text string) (root *node, slots map[string]int, err error) {
	p := parser{scanner: scanner{source: []byte(text)}, slots: map[string]int{}}
	p.advance()
	root = p.condition(p.disjunction())
	if p.token.kind != endToken {
		// RocketMQ ignores the rest, and with it a part of what the user asked for.
		p.failAt(p.token, "an operator (such as =, <>, AND, OR) or the end")
	}
	return root, p.slots, p.err
}

func (p *parser) disjunction() operand { return p.list("OR", opOr, p.conjunction) }

func (p *parser) conjunction() operand { return p.list("AND", opAnd, p.negation) }

func (p *parser) list(keyword string, op operator, term func() operand) operand {
	head := term()
	if !p.accept(keyword) {
		return head
	}
	terms := []*node{p.condition(head), p.condition(term())}
	for p.accept(keyword) {
		terms = append(terms, p.condition(term()))
	}
	return operand{&node{op: op, terms: terms}, head.first}
}

// negation binds as in standard SQL. RocketMQ reads NOT a = 1 as (NOT a) = 1, which is never true.
func (p *parser) negation() operand {
	first := p.token
	if !p.accept("NOT") {
		return p.equality()
	}
	return operand{not(p.condition(p.nested(first, p.negation))), first}
}

func (p *parser) nested(opener token, parse func() operand) operand {
	if p.depth++; p.depth > MaxNesting {
		p.failAt(opener, fmt.Sprintf("at most %d levels of parentheses and NOT", MaxNesting))
	}
	inner := parse()
	p.depth--
	return inner
}

func (p *parser) equality() operand {
	left := p.comparison()
	switch {
	case p.accept("="):
		left.node = p.equal(left, p.comparison())
	case p.accept("<>"):
		left.node = not(p.equal(left, p.comparison()))
	case p.accept("IS"):
		negated := p.accept("NOT")
		p.expect("NULL")
		left.node = notIf(negated, isNull(left.node))
	}
	return left
}

func (p *parser) comparison() operand {
	left := p.signed()
	// Where both sides are numbers, a >= b is NOT a < b; elsewhere both are unknown.
	switch {
	case p.accept("<"):
		left.node = less(p.numeric(left), p.numeric(p.signed()))
	case p.accept(">="):
		left.node = not(less(p.numeric(left), p.numeric(p.signed())))
	case p.accept(">"):
		left.node = greater(p.numeric(left), p.numeric(p.signed()))
	case p.accept("<="):
		left.node = not(greater(p.numeric(left), p.numeric(p.signed())))
	default:
		left.node = p.predicate(left)
	}
	return left
}

// predicate parses the comparisons that NOT can precede, if one follows.
func (p *parser) predicate(left operand) *node {
	negated := p.accept("NOT")
	if p.accept("BETWEEN") {
		return p.between(p.numeric(left), negated)
	}
	if p.accept("IN") {
		return notIf(negated, &node{op: opIn, left: p.textual(left), set: p.stringSet()})
	}
	for keyword, op := range searches {
		if p.accept(keyword) {
			return search(op, p.textual(left), p.stringLiteral(), negated)
		}
	}
	if negated {
		p.failAt(p.token, "BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH")
	}
	return left.node
}

func (p *parser) between(value *node, negated bool) *node {
	low := p.numeric(p.signed())
	p.expect("AND")
	bound := p.signed()
	high := p.numeric(bound)
	// RocketMQ lets reversed bounds pass after NOT or with a minus sign, so those stay valid.
	if !negated && low.op == opNumber && high.op == opNumber && high.number.rounded >= 0 && high.number.compare(low.number) < 0 {
		p.failAt(bound.first, "an upper bound that is not below the lower")
	}
	outside := &node{op: opOr, terms: []*node{less(value, low), greater(value, high)}}
	return notIf(!negated, outside)
}

func (p *parser) stringSet() map[string]bool {
	p.expect("(")
	set := map[string]bool{p.stringLiteral(): true}
	for p.accept(",") {
		set[p.stringLiteral()] = true
	}
	if !p.accept(")") {
		p.failAt(p.token, "a comma or )")
	}
	return set
}

func (p *parser) signed() operand {
	first := p.token
	negative := p.accept("-")
	if !negative && !p.accept("+") {
		return p.primary()
	}
	value := p.primary()
	if value.op != opNumber {
		p.failAt(value.first, "a number after the sign")
	}
	if negative {
		value.number = value.number.negated()
	}
	return operand{value.node, first}
}

func (p *parser) primary() operand {
	first, n := p.token, &node{op: opConstant}
	switch {
	case first.kind == stringToken:
		// Never nil, which would mean missing.
		n = &node{op: opString, text: append([]byte{}, p.stringLiteral()...)}
	case first.kind == numberToken:
		value, _ := parseNumber([]byte(strings.TrimRight(first.text, "lL")))
		n = &node{op: opNumber, number: value}
		p.advance()
	case p.accept("("):
		n = p.nested(first, p.disjunction).node
		if !p.accept(")") {
			p.failAt(p.token, "an operator (such as =, <>, AND, OR) or )")
		}
	case p.accept("TRUE"):
		n.constant = yes
	case p.accept("FALSE"):
		n.constant = no
	case p.accept("NULL"):
		p.failAt(first, "a value (a missing property is tested with IS NULL)")
	case first.kind == wordToken && !slices.Contains(reservedWords, strings.ToUpper(first.text)):
		n = p.property(first.text)
		p.advance()
	default:
		p.failAt(first, "a property, a value or (")
	}
	return operand{n, first}
}

func (p *parser) property(name string) *node {
	if _, known := p.slots[name]; !known {
		p.slots[name] = len(p.slots)
	}
	return &node{op: opProperty, slot: p.slots[name]}
}

func (p *parser) stringLiteral() string {
	t := p.token
	if t.kind != stringToken {
		p.failAt(t, "a string in single quotes")
		return ""
	}
	p.advance()
	return strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'")
}
