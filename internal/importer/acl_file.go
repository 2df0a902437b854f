package importer

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// aclFile is a plain_acl.yml.
type aclFile struct {
	WhiteList []scalar             `yaml:"globalWhiteRemoteAddresses"`
	Accounts  []aclAccount         `yaml:"accounts"`
	Version   yaml.Node            `yaml:"dataVersion"`
	Unknown   map[string]yaml.Node `yaml:",inline"`
}

type aclAccount struct {
	AccessKey    scalar               `yaml:"accessKey"`
	SecretKey    scalar               `yaml:"secretKey"`
	WhiteList    scalar               `yaml:"whiteRemoteAddress"`
	Admin        scalar               `yaml:"admin"`
	TopicDefault scalar               `yaml:"defaultTopicPerm"`
	GroupDefault scalar               `yaml:"defaultGroupPerm"`
	Topics       []scalar             `yaml:"topicPerms"`
	Groups       []scalar             `yaml:"groupPerms"`
	Unknown      map[string]yaml.Node `yaml:",inline"`
}

// scalar is a value as it is written.
type scalar struct {
	text   string
	quoted bool
	line   int
}

func (s *scalar) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return fault{node.Line, "this must be one value, not a list or a table; put quotes around it"}
	}
	*s = scalar{node.Value, node.Style&^yaml.TaggedStyle != 0, node.Line}
	return nil
}

func parseACL(text []byte) (file aclFile, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return file, err
	}
	var second yaml.Node
	if err := decoder.Decode(&second); err == nil {
		return file, fault{second.Line, "a second document starts here, which RocketMQ cannot read either; make it a file of its own"}
	} else if !errors.Is(err, io.EOF) {
		return file, err
	}
	err = refuseUnknown(file.Unknown, "globalWhiteRemoteAddresses and accounts")
	for _, a := range file.Accounts {
		if err == nil {
			err = refuseUnknown(a.Unknown, "accessKey, secretKey, whiteRemoteAddress, admin, defaultTopicPerm, defaultGroupPerm, topicPerms and groupPerms")
		}
	}
	return file, err
}

// refuseUnknown guesses nothing, since RocketMQ obeys some misspelt keys, and they may deny.
func refuseUnknown(entries map[string]yaml.Node, known string) error {
	if len(entries) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Collect(maps.Values(entries)), func(a, b yaml.Node) int { return a.Line - b.Line })
	return fault{first.Line, "the key of this value is unknown; the keys here are " + known}
}

var (
	// Java's YAML library reads these as numbers, dates or truths, and RocketMQ writes them back its own way.
	notText = regexp.MustCompile(`^(?:[-+]?(?:[\d_]+(?::[0-5]?\d)*(?:\.[\d_]*)?(?:[eE][-+]?\d+)?|\.[\d_]+(?:[eE][-+]?\d+)?|0x[\da-fA-F_]+|0b[01_]+)|\d{4}-\d\d?-\d\d?(?:[Tt ].*)?)$`)
	// A plain whole number comes back as it was.
	wholeNumber = regexp.MustCompile(`^-?[1-9]\d*$`)
)

// key returns an access key or a secret.
func (s scalar) key(name string, nearLine int) (string, error) {
	const tooShort = 6
	switch {
	case len([]rune(s.text)) <= tooShort:
		return "", fault{max(s.line, nearLine), "an account's " + name + " must have 7 characters or more, or RocketMQ refuses the whole file"}
	case !s.quoted && notText.MatchString(s.text) && !wholeNumber.MatchString(s.text):
		return "", fault{s.line, "RocketMQ may read this " + name + " as a number or a date, and not as it is written; put the one that clients use in quotes"}
	}
	return s.text, nil
}

func (s scalar) truth() (bool, error) {
	switch strings.ToLower(s.text) {
	case "true", "yes", "on":
		if !s.quoted || strings.EqualFold(s.text, "true") {
			return true, nil
		}
	case "false", "no", "off", "":
		return false, nil
	}
	return false, fault{s.line, "admin must be true or false"}
}
