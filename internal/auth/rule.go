package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Rule gives or takes rights. It is written, also in JSON, like
// "allow publish,create topic orders-* from 10.0.0.0/8".
type Rule struct {
	Deny    bool
	Actions Action
	Kinds   Kind
	// Pattern is an exact name, or a prefix and a star.
	Pattern string
	// From limits the rule to callers in these ranges, if there are any.
	From []netip.Prefix
}

const maxRanges = 256

var (
	kindNames    = map[Kind]string{Topics: "topic", Groups: "group", Topics | Groups: "topic,group"}
	legalPattern = regexp.MustCompile(`^(\*|[\w|.-][\w%|.-]{0,254}\*?)$`)
)

func (r Rule) String() string {
	decision, sources := "allow", make([]string, len(r.From))
	if r.Deny {
		decision = "deny"
	}
	for i, source := range r.From {
		sources[i] = source.String()
	}
	text := fmt.Sprintf("%s %s %s %s", decision, r.Actions, kindNames[r.Kinds], r.Pattern)
	if len(sources) > 0 {
		text += " from " + strings.Join(sources, ",")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

// ParseRule reads a rule as String writes it.
func ParseRule(text string) (Rule, error) {
	rule, err := parseRule(strings.Fields(text))
	if err != nil {
		return Rule{}, fmt.Errorf("in the rule %.300q, %w", text, err)
	}
	return rule, nil
}

func parseRule(words []string) (r Rule, err error) {
	if len(words) != 4 && (len(words) != 6 || words[4] != "from") || words[0] != "allow" && words[0] != "deny" {
		return r, errors.New("the form is: allow|deny ACTIONS topic|group NAME[*] [from RANGES]")
	}
	r.Deny, r.Pattern = words[0] == "deny", words[3]
	for name := range strings.SplitSeq(words[1], ",") {
		if i := slices.Index(actionNames, name); i >= 0 {
			r.Actions |= 1 << i
		} else if name == "all" {
			r.Actions = All
		} else {
			return r, fmt.Errorf("%.40q is no action; there are %s and all", name, strings.Join(actionNames, ", "))
		}
	}
	for kinds, name := range kindNames {
		if name == words[2] {
			r.Kinds = kinds
		}
	}
	if len(words) == 6 {
		for source := range strings.SplitSeq(words[5], ",") {
			parsed, err := ParseRange(source)
			if err != nil {
				return r, err
			}
			r.From = append(r.From, parsed)
		}
	}
	return r, r.Validate()
}

// Validate says what is wrong with a rule.
func (r Rule) Validate() error {
	switch {
	case r.Actions == 0 || r.Actions&^All.withParts() != 0:
		return errors.New("there must be an action")
	case kindNames[r.Kinds] == "":
		return errors.New("the kind must be topic, group or topic,group")
	case !legalPattern.MatchString(r.Pattern):
		return errors.New("the name has letters, digits and %|._-, may end in a star, and cannot start with % (retry and dead-letter topics follow their group)")
	}
	return checkRanges(r.From)
}

// ParseRange reads a range such as 10.0.0.0/8, or one address.
func ParseRange(text string) (netip.Prefix, error) {
	source, err := netip.ParsePrefix(text)
	if address, notOne := netip.ParseAddr(text); notOne == nil {
		source, err = address.Unmap().Prefix(address.Unmap().BitLen())
	}
	if err != nil {
		return source, fmt.Errorf("%.60q is neither an address nor a range such as 10.0.0.0/8", text)
	}
	return source.Masked(), nil
}

func checkRanges(ranges []netip.Prefix) error {
	if len(ranges) > maxRanges {
		return fmt.Errorf("there are %d address ranges, and the limit is %d", len(ranges), maxRanges)
	}
	for _, r := range ranges {
		// Callers' addresses are unmapped, so such a range would never match, and never deny.
		if !r.IsValid() || r.Addr().Is4In6() {
			return fmt.Errorf("the range %s must be written like 10.0.0.0/8 or fd00::/8", r)
		}
	}
	return nil
}

// covers lets a caller whose address is unknown be denied, and not allowed.
func (r *Rule) covers(from netip.Addr) bool {
	if len(r.From) == 0 || r.Deny && !from.IsValid() {
		return true
	}
	return slices.ContainsFunc(r.From, func(source netip.Prefix) bool { return source.Contains(from) })
}

// ruleSet finds the rules for a name without looking at those for other exact names.
type ruleSet struct {
	exact    map[string][]Rule
	prefixes []Rule // Without their stars.
}

func newRuleSet(rules []Rule) ruleSet {
	set := ruleSet{exact: map[string][]Rule{}}
	for _, r := range rules {
		var isPrefix bool
		if r.Pattern, isPrefix = strings.CutSuffix(r.Pattern, "*"); isPrefix {
			set.prefixes = append(set.prefixes, r)
		} else {
			set.exact[r.Pattern] = append(set.exact[r.Pattern], r)
		}
	}
	return set
}

// match returns what the rules say of a resource. A prefix allows only if it has at least spelt bytes.
func (s *ruleSet) match(on Resource, from netip.Addr, spelt int) (allowed, denied Action) {
	for _, rules := range [][]Rule{s.exact[on.Name], s.prefixes} {
		for i := range rules {
			switch r := &rules[i]; {
			case r.Kinds&on.Kind == 0 || !strings.HasPrefix(on.Name, r.Pattern) || !r.covers(from):
			case r.Deny:
				denied |= r.Actions
			case len(r.Pattern) >= spelt:
				allowed |= r.Actions
			}
		}
	}
	return allowed, denied
}
