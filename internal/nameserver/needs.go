package nameserver

import (
	"net/netip"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/signed"
	"github.com/apogeemq/apogee/internal/wire"
)

// needOf returns what a client needs for a request. Any that is not named here is
// an operator's, who then learns that it is not supported.
func needOf(request *wire.Frame) auth.Need {
	switch request.Code {
	case wire.GetRoute:
		return auth.OnTopic(auth.See, string(request.Field("topic")))
	case wire.GetAllTopics, wire.GetClusterInfo, wire.GetSetting:
		return auth.AnyAccount
	case wire.DeleteTopicInNameServer:
		return auth.OnTopic(auth.Administer, string(request.Field("topic")))
	case wire.PutSetting, wire.DeleteSetting:
		return auth.OnTopic(auth.Administer|auth.Create, string(request.Field("key")))
	default:
		return auth.OperateCluster
	}
}

// verdict is a broker's word on a client's request.
type verdict struct {
	// Tenant is set for valid credentials, even if they lack the right.
	Tenant  string `json:"tenant,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	// Topics are those of the question's that the client may see.
	Topics []string `json:"topics,omitempty"`
}

// question asks whether a client may make a request.
type question struct {
	Client  netip.Addr  `json:"client"`
	Request *wire.Frame `json:"request"`
	Topics  []string    `json:"topics,omitempty"`
}

func judge(b *broker.Broker, checker *signed.Checker, q question) verdict {
	accounts := b.Accounts()
	if accounts.Open() {
		return verdict{Topics: q.Topics}
	}
	caller, err := checker.Caller(b, q.Client, q.Request)
	if err != nil {
		return verdict{Refusal: err.Error()}
	}
	v := verdict{Tenant: accounts.TenantOf(caller)}
	if err := b.Allow(caller, needOf(q.Request)); err != nil {
		v.Refusal = err.Error()
		return v
	}
	v.Topics = slices.DeleteFunc(q.Topics, func(name string) bool { return !b.Sees(caller, auth.OnTopic(auth.See, name)) })
	return v
}
