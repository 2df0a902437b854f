package filter

import (
	"sync"

	"github.com/apogeemq/apogee/internal/message"
)

// fewNames is how many properties are found sooner one by one than in a pass over all.
const fewNames = 6

// sqlFilter finds each property once per message, however often the expression names it.
type sqlFilter struct {
	root    *node
	tags    tagHashes
	slots   map[string]int
	lookups []lookup  // By slot.
	spare   sync.Pool // Of *values, for more than fewNames.
}

func compileSQL(text string) (Filter, error) {
	root, slots, err := parseSQL(text)
	if err != nil {
		return nil, err
	}
	f := &sqlFilter{root: root, slots: slots, lookups: make([]lookup, len(slots))}
	for name, slot := range slots {
		f.lookups[slot] = newLookup(name)
	}
	if slot, named := slots[message.PropertyTag]; named {
		f.tags = root.possibleTags(slot, yes)
	}
	f.spare.New = func() any { return new(make(values, len(slots))) }
	return f, nil
}

func (f *sqlFilter) MayMatch(tagHash uint32) bool { return f.tags == nil || f.tags[tagHash] }

func (f *sqlFilter) Match(p message.Properties) bool {
	if len(f.lookups) > fewNames {
		return f.matchMany(p)
	}
	var found [fewNames][]byte
	for slot := range f.lookups {
		found[slot] = f.lookups[slot].in(p)
	}
	return f.root.evaluate(found[:]) == yes
}

func (f *sqlFilter) matchMany(p message.Properties) bool {
	found := f.spare.Get().(*values)
	for name, value := range p.All {
		if slot, wanted := f.slots[string(name)]; wanted {
			(*found)[slot] = value
		}
	}
	result := f.root.evaluate(*found)
	clear(*found)
	f.spare.Put(found)
	return result == yes
}
