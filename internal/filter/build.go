package filter

// The functions here turn parsed operands into nodes, and settle every question
// of type so that evaluation has none left.

func (p *parser) condition(o operand) *node {
	if o.op == opProperty {
		return &node{op: opSaysTrue, left: o.node}
	}
	if !o.isCondition() {
		p.failAt(o.first, "a condition")
	}
	return o.node
}

func (p *parser) numeric(o operand) *node {
	if o.op != opProperty && o.op != opNumber {
		p.failAt(o.first, "a number or a property")
	}
	return o.node
}

func (p *parser) textual(o operand) *node {
	if o.op != opProperty && o.op != opString {
		p.failAt(o.first, "a property or a string")
	}
	return o.node
}

func (p *parser) equal(left, right operand) *node {
	switch {
	case left.isCondition() || right.isCondition():
		return &node{op: opEqualTruths, left: p.condition(left), right: p.condition(right)}
	case left.op == opNumber || right.op == opNumber:
		return &node{op: opEqualNumbers, left: left.node, right: right.node}
	default:
		return &node{op: opEqualStrings, left: left.node, right: right.node}
	}
}

func not(n *node) *node {
	if n.op == opNot {
		return n.left
	}
	return &node{op: opNot, left: n}
}

func notIf(negated bool, n *node) *node {
	if negated {
		return not(n)
	}
	return n
}

func less(left, right *node) *node { return &node{op: opLess, left: left, right: right} }

func greater(left, right *node) *node { return less(right, left) }

func isNull(n *node) *node {
	if n.isCondition() {
		return &node{op: opIsUnknown, left: n}
	}
	return &node{op: opIsMissing, left: n}
}

// search follows RocketMQ: with a missing property or an empty pattern, both
// the plain and the negated form are false.
func search(op operator, subject *node, pattern string, negated bool) *node {
	if pattern == "" {
		return &node{op: opConstant, constant: no}
	}
	return notIf(negated, &node{op: op, left: subject, text: []byte(pattern), constant: truthOf(negated)})
}
