package grpcapi

import (
	"cmp"
	"strings"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/naming"
)

// fullName returns the name that a classic client with the same namespace would use.
func fullName(namespace, name string) string {
	if namespace == "" || name == "" {
		return name
	}
	kind := ""
	if naming.IsGroupTopic(name) { // %RETRY%group and %DLQ%group keep their kind in front.
		end := 2 + strings.IndexByte(name[1:], '%')
		kind, name = name[:end], name[end:]
	}
	if strings.HasPrefix(name, namespace+"%") {
		return kind + name
	}
	return kind + namespace + "%" + name
}

// shortName undoes fullName, for a topic that is not a group's.
func shortName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return strings.TrimPrefix(name, namespace+"%")
}

// namespaceOf falls back on the call's header, as Node.js fills the field only in sends.
func (c *call) namespaceOf(r *pb.Resource) string {
	return cmp.Or(r.GetResourceNamespace(), c.namespace)
}

func (c *call) topicName(r *pb.Resource) (string, error) {
	name := fullName(c.namespaceOf(r), r.GetName())
	return name, recode(naming.CheckTopic(name), broker.ErrInvalid, pb.Code_ILLEGAL_TOPIC)
}

func (c *call) groupName(r *pb.Resource) (string, error) {
	name := fullName(c.namespaceOf(r), r.GetName())
	return name, recode(naming.CheckGroup(name), broker.ErrInvalid, pb.Code_ILLEGAL_CONSUMER_GROUP)
}
