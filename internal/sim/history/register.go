package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// An access reads or writes a register, which starts at zero.
type access struct {
	write bool
	value int64
}

var registerModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(access)
		return a.write || state == a.value, a.value
	},
}

// A register is a group's offset in a queue, or without a group a topic's number of queues.
type register struct {
	queueKey
	group string
}

func (c *checker) checkRegisters() {
	accesses := map[register][]porcupine.Operation{}
	madeBySend, committed, sent := map[string]bool{}, map[int64]bool{}, map[queueKey]int64{}
	for _, op := range c.ops {
		r, a := register{op.queueKey(), op.Group}, access{true, op.Request.Value}
		switch op.Kind {
		case Commit:
			committed[a.value] = true
		case QueryOffset:
			// Without a commit the broker may say where in the queue to start.
			if a = (access{false, op.Reply.Value}); !committed[a.value] && a.value <= sent[r.queueKey] {
				a.value = 0
			}
		case SetTopic, DeleteTopic:
			r.life = 0
		case DescribeTopic:
			r.life, a = 0, access{false, op.Reply.Value}
		case Send:
			sent[r.queueKey] += int64(len(op.Payloads))
			if !slices.ContainsFunc(accesses[register{queueKey: queueKey{topic: op.Topic}}], isWrite) {
				madeBySend[op.Topic] = true
			}
			continue
		default:
			continue
		}
		// A write with no reply never returns, so it may take effect at any later time or not at all.
		if op.Outcome == OK || op.Outcome == Unknown && a.write {
			accesses[r] = append(accesses[r], porcupine.Operation{Input: a, Call: int64(op.Call), Return: int64(op.Return)})
		}
	}
	for r, ops := range accesses {
		switch {
		case r.group != "":
			c.checkRegister(WrongOffset, r.group+" in "+r.String(), ops)
		case !madeBySend[r.topic]:
			c.checkRegister(WrongTopic, r.topic, ops)
		}
	}
}

func isWrite(op porcupine.Operation) bool { return op.Input.(access).write }

func (c *checker) checkRegister(flaw Flaw, name string, ops []porcupine.Operation) {
	// Each open write doubles the search, and one that nobody read explains nothing.
	read := map[int64]bool{}
	for _, op := range ops {
		if !isWrite(op) {
			read[op.Input.(access).value] = true
		}
	}
	ops = slices.DeleteFunc(ops, func(op porcupine.Operation) bool {
		return Tick(op.Return) == never && !read[op.Input.(access).value]
	})
	switch porcupine.CheckOperationsTimeout(registerModel, ops, time.Minute) {
	case porcupine.Illegal:
		c.report(flaw, "%s ends in%s", name, describeAccesses(ops))
	case porcupine.Unknown:
		c.report(ProvesNothing, "the search for an order of %s ran out of time", name)
	}
}

func describeAccesses(ops []porcupine.Operation) string {
	const shown = 12
	var text strings.Builder
	for _, op := range ops[max(len(ops)-shown, 0):] {
		verb := "read"
		if Tick(op.Return) == never {
			verb = "maybe wrote"
		} else if isWrite(op) {
			verb = "wrote"
		}
		fmt.Fprintf(&text, " [%s %d]", verb, op.Input.(access).value)
	}
	return text.String()
}
