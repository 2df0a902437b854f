package remoting

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

const subjectPrefix = "User:"

// acl is an account's rules as RocketMQ spells them.
type acl struct {
	Subject  string   `json:"subject"`
	Policies []policy `json:"policies"`
}

type policy struct {
	Type    string        `json:"policyType"`
	Entries []policyEntry `json:"entries"`
}

type policyEntry struct {
	Resource string   `json:"resource"`
	Actions  []string `json:"actions"`
	Sources  []string `json:"sourceIps"`
	Decision string   `json:"decision"`
}

type policyAction struct {
	name  string
	right auth.Action
}

var policyActions = []policyAction{
	{"All", auth.All}, {"Pub", auth.Publish}, {"Sub", auth.Subscribe}, {"Create", auth.Create},
	{"Update", auth.Administer}, {"Delete", auth.Administer}, {"Get", auth.Monitor}, {"List", auth.Monitor},
	{"FirstUse", auth.FirstUse}, {"DeadLetters", auth.DeadLetters}, // RocketMQ has no names for these.
}

// rule never allows more than the entry says.
func (e *policyEntry) rule() (r auth.Rule, err error) {
	if r, err = ruleOn(e.Resource); err != nil {
		return r, err
	}
	if r.Deny = strings.EqualFold(e.Decision, "Deny"); !r.Deny && !strings.EqualFold(e.Decision, "Allow") {
		return r, fmt.Errorf("the decision %.20q must be Allow or Deny", e.Decision)
	}
	named := map[string]bool{}
	for _, name := range e.Actions {
		i := slices.IndexFunc(policyActions, func(a policyAction) bool { return strings.EqualFold(a.name, strings.TrimSpace(name)) })
		if i < 0 {
			return r, fmt.Errorf("the action %.20q must be Pub, Sub, Create, Update, Delete, Get, List or All", name)
		}
		r.Actions, named[policyActions[i].name] = r.Actions|policyActions[i].right, true
	}
	if !r.Deny && !named["All"] && named["Update"] != named["Delete"] {
		return r, errors.New("the actions Update and Delete are one right here; allow both or neither")
	}
	for _, source := range e.Sources {
		from, err := auth.ParseRange(strings.TrimSpace(source))
		if err != nil {
			return r, err
		}
		r.From = append(r.From, from)
	}
	return r, r.Validate()
}

// ruleOn returns a rule that has only its resource.
func ruleOn(resource string) (auth.Rule, error) {
	switch kind, pattern, _ := strings.Cut(strings.TrimSpace(resource), ":"); strings.ToLower(kind) {
	case "*":
		return auth.Rule{Kinds: auth.Topics | auth.Groups, Pattern: "*"}, nil
	case "topic":
		return auth.Rule{Kinds: auth.Topics, Pattern: pattern}, nil
	case "group":
		return auth.Rule{Kinds: auth.Groups, Pattern: pattern}, nil
	}
	return auth.Rule{}, fmt.Errorf("the resource %.140q must be Topic:NAME, Group:NAME or *; roles and namespaces are given with apogee account", resource)
}

// byResource splits the rules that RocketMQ has no single resource for.
func byResource(rules []auth.Rule) (split []auth.Rule) {
	for _, r := range rules {
		if r.Kinds == auth.Topics|auth.Groups && r.Pattern != "*" {
			r.Kinds = auth.Topics
			split = append(split, r)
			r.Kinds = auth.Groups
		}
		split = append(split, r)
	}
	return split
}

// without drops the rules that are about the same resource as one of the others.
func without(rules []auth.Rule, others ...auth.Rule) []auth.Rule {
	dropped := map[auth.Resource]bool{}
	for _, r := range others {
		dropped[auth.Resource{Kind: r.Kinds, Name: r.Pattern}] = true
	}
	return slices.DeleteFunc(byResource(rules), func(r auth.Rule) bool { return dropped[auth.Resource{Kind: r.Kinds, Name: r.Pattern}] })
}

func spellRule(r auth.Rule) policyEntry {
	e := policyEntry{Resource: map[auth.Kind]string{auth.Topics: "Topic:", auth.Groups: "Group:"}[r.Kinds] + r.Pattern, Sources: []string{}, Decision: "Allow"}
	if r.Deny {
		e.Decision = "Deny"
	}
	for _, a := range policyActions {
		if (a.right == auth.All) == (r.Actions == auth.All) && r.Actions&a.right != 0 {
			e.Actions = append(e.Actions, a.name)
		}
	}
	for _, from := range r.From {
		e.Sources = append(e.Sources, from.String())
	}
	return e
}

// spellACL has the entries whose resource contains filter.
func spellACL(a *auth.Account, filter string) acl {
	custom := policy{Type: "Custom", Entries: []policyEntry{}}
	for _, r := range byResource(a.Rules) {
		if e := spellRule(r); strings.Contains(e.Resource, filter) {
			custom.Entries = append(custom.Entries, e)
		}
	}
	return acl{subjectPrefix + a.Name, []policy{custom}}
}

// putACL replaces the rules about the resources that it names, and keeps the rest.
func (s *session) putACL(request *wire.Frame, body acl) error {
	var rules []auth.Rule
	for _, p := range body.Policies {
		for _, e := range p.Entries {
			r, err := e.rule()
			if err != nil {
				return fmt.Errorf("%w: %w", broker.ErrInvalid, err)
			}
			rules = append(rules, r)
		}
	}
	s.changeRules(request, body.Subject, func(old []auth.Rule) []auth.Rule { return append(without(old, rules...), rules...) })
	return nil
}

func (s *session) deleteACL(request *wire.Frame) error {
	keep := func([]auth.Rule) []auth.Rule { return nil }
	if resource := request.Field("resource"); resource != nil {
		r, err := ruleOn(string(resource))
		if err != nil {
			return fmt.Errorf("%w: %w", broker.ErrInvalid, err)
		}
		keep = func(old []auth.Rule) []auth.Rule { return without(old, r) }
	}
	s.changeRules(request, string(request.Field("subject")), keep)
	return nil
}

func (s *session) changeRules(request *wire.Frame, subject string, change func([]auth.Rule) []auth.Rule) {
	name := strings.TrimPrefix(subject, subjectPrefix)
	s.changeAccount(request, name, ifExists(name, func(a *auth.Account) error {
		a.Rules = change(a.Rules)
		return nil
	}))
}

func (s *session) getACL(request *wire.Frame) error {
	name := strings.TrimPrefix(string(request.Field("subject")), subjectPrefix)
	return s.answerAccount(request, name, func(a *auth.Account) any { return spellACL(a, "") })
}

func (s *session) listACLs(request *wire.Frame) error {
	subject, resource := string(request.Field("subjectFilter")), string(request.Field("resourceFilter"))
	return answerAccounts(s, request, func(a *auth.Account) (acl, bool) {
		spelt := spellACL(a, resource)
		return spelt, strings.Contains(spelt.Subject, subject) && len(spelt.Policies[0].Entries) > 0
	})
}
