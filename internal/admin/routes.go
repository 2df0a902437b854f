package admin

import (
	"context"
	"net/http"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/cluster"
)

// routes are all that the leader answers, each with what it needs.
func (a *api) routes() Routes {
	return Routes{
		"GET /api/v1/brokers":  AnyAccount.May(a.listBrokers),
		"GET /api/v1/doctor":   AnyAccount.May(a.doctor),
		"GET /api/v1/overview": Monitors.May(a.showOverview),

		"GET /api/v1/topics":            AnyAccount.May(a.listTopics),
		"GET /api/v1/topics/{topic}":    OnTopic(auth.See).May(a.showTopic),
		"PUT /api/v1/topics/{topic}":    OnTopic(auth.Create).May(a.published(withBody(a.createTopic))),
		"PATCH /api/v1/topics/{topic}":  OnTopic(auth.Administer).May(a.published(withBody(a.changeTopic))),
		"DELETE /api/v1/topics/{topic}": OnTopic(auth.Administer).May(a.published(a.deleteTopic)),

		"GET /api/v1/topics/{topic}/messages":        OnTopic(auth.Subscribe).MayExport(a.listMessages),
		"POST /api/v1/topics/{topic}/messages":       Need(sending).May(withBody(a.send)),
		"GET /api/v1/messages/{position}":            AnyAccount.MayExport(a.showMessage),
		"POST /api/v1/messages/{position}/redeliver": AnyAccount.May(withBody(a.redeliver)),
		"GET /api/v1/trace":                          AnyAccount.May(a.inTurn(a.showJourney)),
		"GET /api/v1/trace/facts":                    AnyAccount.May(a.inTurn(a.showFacts)),
		"GET /api/v1/reclaim":                        Operators.May(a.previewReclaim),
		"POST /api/v1/reclaim":                       Operators.May(withBody(a.reclaim)),

		"GET /api/v1/groups":                 AnyAccount.May(a.listGroups),
		"GET /api/v1/groups/{group}":         OnGroup(auth.See).May(a.showGroup),
		"PUT /api/v1/groups/{group}":         OnGroup(auth.Create | auth.Administer).May(withBody(a.putGroup)),
		"DELETE /api/v1/groups/{group}":      OnGroup(auth.Administer).May(a.deleteGroup),
		"GET /api/v1/groups/{group}/lag":     OnGroup(auth.See).May(a.showLag),
		"GET /api/v1/groups/{group}/members": OnGroup(auth.See).May(a.listMembers),
		"POST /api/v1/groups/{group}/pause":  OnGroup(auth.Administer).May(a.pause),
		"POST /api/v1/groups/{group}/resume": OnGroup(auth.Administer).May(a.resume),
		"GET /api/v1/groups/{group}/reset":   OnGroup(auth.See).AndQueryTopic(auth.See).May(a.previewReset),
		"POST /api/v1/groups/{group}/reset":  OnGroup(auth.Administer).May(withBody(a.reset)),
		"POST /api/v1/groups/{group}/start":  OnGroup(auth.Administer).May(withBody(a.startAtFirst)),
		"GET /api/v1/groups/{group}/skip":    OnGroup(auth.See).AndQueryTopic(auth.Subscribe).MayExport(a.showBlocker),
		"POST /api/v1/groups/{group}/skip":   OnGroup(auth.Administer).May(withBody(a.skip)),

		"GET /api/v1/dead-letters":                 AnyAccount.May(a.listDeadLetterGroups),
		"GET /api/v1/dead-letters/{group}":         OnGroup(auth.DeadLetters).MayExport(a.listDeadLetters),
		"POST /api/v1/dead-letters/{group}/replay": OnGroup(auth.Administer).May(withBody(a.replay)),

		"GET /api/v1/timers":                             AnyAccount.May(a.listTimers),
		"DELETE /api/v1/timers/{position}":               AnyAccount.May(a.recall),
		"GET /api/v1/transactions":                       AnyAccount.May(a.listTransactions),
		"POST /api/v1/transactions/{position}/{outcome}": AnyAccount.May(a.settle),

		// The broker decides who manages which account.
		"GET /api/v1/self":                  AnyAccount.May(a.showSelf),
		"GET /api/v1/accounts":              AnyAccount.May(a.listAccounts),
		"GET /api/v1/accounts/{account}":    AnyAccount.May(a.showAccount),
		"PUT /api/v1/accounts/{account}":    AnyAccount.May(withBody(a.createAccount)),
		"PATCH /api/v1/accounts/{account}":  AnyAccount.May(withBody(a.changeAccount)),
		"DELETE /api/v1/accounts/{account}": AnyAccount.May(a.deleteAccount),

		"POST /api/v1/accounts":       Operators.May(takeAccounts(a.broker.PutAccounts)),
		"GET /api/v1/account-copies":  Operators.MayExport(a.exportAccounts),
		"POST /api/v1/account-copies": Operators.May(takeAccounts(a.broker.MergeAccounts)),
		"GET /api/v1/unsigned":        Operators.May(a.listUnsigned),
		"GET /api/v1/audit":           Operators.May(a.listAudit),

		// The short steps of which a resize or a drain is made.
		"GET /api/v1/drain":             AnyAccount.May(a.showDrain),
		"PUT /api/v1/drain":             Operators.May(withBody(a.setDrain)),
		"POST /api/v1/reshape/routes":   AnyAccount.May(withBody(a.listRoutes)),
		"POST /api/v1/reshape/shares":   Operators.May(withBody(a.listShares)),
		"POST /api/v1/reshape/backlogs": Operators.May(withBody(a.listBacklogs)),
		"POST /api/v1/reshape/steps":    Operators.May(withBody(a.takeSteps)),

		"POST /api/v1/cluster/add":      Operators.May(aboutMember(a.node.Add, "added")),
		"POST /api/v1/cluster/remove":   Operators.May(aboutMember(a.node.Remove, "removed")),
		"POST /api/v1/cluster/promote":  Operators.May(aboutMember(a.node.Promote, "promoted")),
		"POST /api/v1/cluster/transfer": Operators.May(aboutMember(a.node.Transfer, "transferred")),
	}
}

// MemberRoutes are those that each member answers for itself, with or without a leader.
func MemberRoutes(node *cluster.Node) Routes {
	act := func(do func(context.Context) error, result string) Route {
		return Operators.May(func(r *http.Request) (any, error) { return changedGroup(r, do(r.Context()), result, "") })
	}
	return Routes{
		"GET /api/v1/cluster":        Monitors.May(func(r *http.Request) (any, error) { return node.Status(r.Context()), nil }),
		"POST /api/v1/cluster/init":  act(node.Init, "founded"),
		"POST /api/v1/cluster/force": act(node.Force, "promoted"),
		"GET /api/v1/backup":         Operators.MayExport(Plain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serveBackup(w, r, node) }))),
	}
}
