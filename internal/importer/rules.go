package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/naming"
)

const (
	traceTopic = "RMQ_SYS_TRACE_TOPIC"
	// onsTraces are open to all of Apogee's accounts, and were topics like any other in RocketMQ.
	onsTraces = "rmq_sys_TRACE_DATA_"
)

var (
	permissions = map[string]auth.Action{
		"": 0, "DENY": 0, "PUB": auth.Publish, "SUB": auth.Subscribe, "PUB|SUB": auth.Publish | auth.Subscribe, "SUB|PUB": auth.Publish | auth.Subscribe,
	}
	legalResource = regexp.MustCompile(`^[\w%|-]{1,255}$`)
)

// grants are an account's permissions on one kind of resource, as RocketMQ keeps them.
type grants struct {
	byDefault auth.Action
	byName    map[string]auth.Action
}

// rules returns the rules of an account that is not allowed everything.
func (i *aclImport) rules(a *aclAccount, account string, isAdmin bool) (rules []auth.Rule, err error) {
	topics := grants{i.permission(account, a.TopicDefault.text, a.TopicDefault.line), map[string]auth.Action{}}
	groups := grants{i.permission(account, a.GroupDefault.text, a.GroupDefault.line), map[string]auth.Action{}}
	if err := i.readEntries(account, a.Groups, groups); err != nil {
		return nil, err
	}
	if err := i.readEntries(account, a.Topics, topics); err != nil {
		return nil, err
	}
	maps.Copy(groups.byName, topics.cut(naming.RetryPrefix)) // RocketMQ keeps both under one key.
	dead := grants{topics.byDefault, topics.cut(naming.DeadLetterPrefix)}

	if isAdmin {
		rules = append(rules, auth.Rule{Actions: auth.Create | auth.Administer, Kinds: auth.Topics | auth.Groups, Pattern: "*"})
	}
	rules = append(rules, topics.rules(auth.Topics, auth.Publish, i.createsTopics && !isAdmin)...)
	if topics.byDefault&auth.Publish == 0 {
		rules = append(rules, i.closeONSTraces(account, topics))
	}
	return slices.Concat(rules, groups.rules(auth.Groups, auth.Subscribe, i.createsGroups && !isAdmin), i.closeDeadLetters(account, dead, groups)), nil
}

func (i *aclImport) permission(account, text string, line int) auth.Action {
	actions, known := permissions[strings.TrimSpace(text)]
	if !known {
		i.leave(i.file, fmt.Sprintf("%s: line %d", account, line), "it is none of PUB, SUB, PUB|SUB and DENY, so it denies, as in RocketMQ")
	}
	return actions
}

func (i *aclImport) readEntries(account string, entries []scalar, into grants) error {
	for _, entry := range entries {
		parts := strings.FieldsFunc(entry.text, func(r rune) bool { return r == '=' })
		if len(parts) != 2 {
			return fault{entry.line, "an entry must be NAME=PERMISSION, such as orders=PUB|SUB, or RocketMQ refuses the whole file"}
		}
		if name := strings.TrimSpace(parts[0]); legalResource.MatchString(name) {
			into.byName[name] = i.permission(account, parts[1], entry.line)
		} else {
			i.leave(i.file, fmt.Sprintf("%s: line %d", account, entry.line), "no topic or group can have this name, and RocketMQ knows no wildcards")
		}
	}
	return nil
}

// cut takes out the entries whose names have a prefix, and returns them without it.
func (g grants) cut(prefix string) map[string]auth.Action {
	found := map[string]auth.Action{}
	for name, actions := range g.byName {
		if rest, has := strings.CutPrefix(name, prefix); has {
			found[rest] = actions
			delete(g.byName, name)
		}
	}
	return found
}

func (g grants) reads(name string) bool {
	actions, named := g.byName[name]
	if !named {
		actions = g.byDefault
	}
	return actions&auth.Subscribe != 0
}

// closeDeadLetters denies what a group's members have in Apogee, and in RocketMQ only by a right to the %DLQ% topic.
func (i *aclImport) closeDeadLetters(account string, dead, groups grants) (rules []auth.Rule) {
	const needsGroup = "dead letters are read only by those who may consume as their group"
	deny := func(pattern string) {
		rules = append(rules, auth.Rule{Deny: true, Actions: auth.DeadLetters, Kinds: auth.Groups, Pattern: pattern})
	}
	opened := slices.DeleteFunc(slices.Sorted(maps.Keys(dead.byName)), func(group string) bool { return !dead.reads(group) })
	closesAll := !dead.reads("*") && (groups.reads("*") || len(opened) == 0)
	if closesAll {
		deny("*")
	} else {
		named := slices.AppendSeq(slices.Collect(maps.Keys(dead.byName)), maps.Keys(groups.byName))
		slices.Sort(named)
		for _, group := range slices.Compact(named) {
			if groups.reads(group) && !dead.reads(group) {
				deny(group)
			}
		}
	}
	for _, group := range opened {
		if closesAll {
			i.leave(i.file, account+": "+naming.DeadLetterTopic(group), fmt.Sprintf("a denial has no exceptions; to open all dead letters, remove the rule %q", rules[0]))
		} else if !groups.reads(group) {
			i.leave(i.file, account+": "+naming.DeadLetterTopic(group), needsGroup)
		}
	}
	if dead.reads("*") && !groups.reads("*") {
		i.leave(i.file, account+": defaultTopicPerm on "+naming.DeadLetterPrefix+" topics", needsGroup)
	}
	return rules
}

func (i *aclImport) closeONSTraces(account string, topics grants) auth.Rule {
	rule := auth.Rule{Deny: true, Actions: auth.Publish, Kinds: auth.Topics, Pattern: onsTraces + "*"}
	for _, name := range slices.Sorted(maps.Keys(topics.byName)) {
		if strings.HasPrefix(name, onsTraces) && topics.byName[name]&auth.Publish != 0 {
			i.leave(i.file, account+": "+name, fmt.Sprintf("ONS's trace topics are open all together or not at all; to open them, remove the rule %q", rule))
		}
	}
	return rule
}

// rules spells out the default, and each name's difference from it. Where use creates a
// resource, whoever may use it may create it that way.
func (g grants) rules(kind auth.Kind, use auth.Action, createsOnUse bool) (rules []auth.Rule) {
	convert := func(actions auth.Action) auth.Action {
		if actions &= use | auth.Subscribe; createsOnUse && actions&use != 0 {
			actions |= auth.FirstUse
		}
		return actions
	}
	add := func(deny bool, actions auth.Action, pattern string) {
		if actions != 0 {
			rules = append(rules, auth.Rule{Deny: deny, Actions: actions, Kinds: kind, Pattern: pattern})
		}
	}
	byDefault := convert(g.byDefault)
	add(false, byDefault, "*")
	for _, name := range slices.Sorted(maps.Keys(g.byName)) {
		own, without := convert(g.byName[name]), byDefault
		if kind == auth.Topics && auth.IsShared(name) {
			without = auth.Publish
		}
		if kind == auth.Topics && name == traceTopic {
			own |= auth.Publish // RocketMQ lets every account write there.
		}
		add(false, own&^without, name)
		add(true, without&^own, name)
	}
	return rules
}
