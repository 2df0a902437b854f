package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
)

// backupPatience is how long the taker of a backup may stand still.
const backupPatience = 30 * time.Second

// MemberRequest names a member by the address of its peer port.
type MemberRequest struct {
	Address string `json:"address"`
}

// RosterRoutes are for the leader, like a broker's.
func RosterRoutes(node *cluster.Node) Routes {
	about := func(change func(context.Context, string) error, result string) Route {
		return Operators.May(func(r *http.Request) (any, error) {
			body, err := decode[MemberRequest](r)
			if err != nil {
				return nil, err
			}
			return changedGroup(r, change(r.Context(), body.Address), result, body.Address)
		})
	}
	return Routes{
		"POST /api/v1/cluster/add":      about(node.Add, "added"),
		"POST /api/v1/cluster/remove":   about(node.Remove, "removed"),
		"POST /api/v1/cluster/promote":  about(node.Promote, "promoted"),
		"POST /api/v1/cluster/transfer": about(node.Transfer, "transferred"),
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

func changedGroup(r *http.Request, err error, result, member string) (any, error) {
	if err == nil {
		// This member may have given up the lead, and then only its own log has the event.
		_ = audit(r, auth.Change, strings.TrimSpace(result+" "+member))
	}
	return Done{result}, clusterError(err)
}

func serveBackup(w http.ResponseWriter, r *http.Request, node *cluster.Node) {
	begun := false
	err := node.Backup(r.Context(), func() io.Writer {
		begun = true
		w.Header().Set("Content-Type", "application/octet-stream")
		return longResponse{w, admissionOf(r)}
	})
	switch {
	case err != nil && begun:
		panic(http.ErrAbortHandler)
	case err != nil:
		respond(w, nil, clusterError(err))
	}
}

// longResponse outlasts the server's time limit for as long as it makes progress, and its taker is an operator.
type longResponse struct {
	w http.ResponseWriter
	admission
}

func (l longResponse) Write(b []byte) (int, error) {
	if err := l.judge.Allow(l.caller, auth.OperateCluster); err != nil {
		return 0, err
	}
	if err := http.NewResponseController(l.w).SetWriteDeadline(time.Now().Add(backupPatience)); err != nil {
		return 0, err
	}
	return l.w.Write(b)
}

func clusterError(err error) error {
	switch {
	case errors.Is(err, cluster.ErrRefused):
		return &Refusal{http.StatusConflict, "refused", err.Error()}
	case errors.Is(err, cluster.ErrInDoubt):
		return &Refusal{http.StatusInternalServerError, "in-doubt", err.Error()}
	case errors.Is(err, cluster.ErrNoLeader):
		return fmt.Errorf("%w; see `apogee cluster status`", broker.ErrUnavailable)
	}
	return err
}
