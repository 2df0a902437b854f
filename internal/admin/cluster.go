package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
)

// MemberRequest names a member by the address of its peer port.
type MemberRequest struct {
	Address string `json:"address"`
}

func aboutMember(change func(ctx context.Context, address string) error, result string) Handler {
	return withBody(func(r *http.Request, member MemberRequest) (any, error) {
		return changedGroup(r, change(r.Context(), member.Address), result, member.Address)
	})
}

func changedGroup(r *http.Request, err error, result, member string) (any, error) {
	if err == nil {
		// This member may have given up the lead, and then only its own log has the event.
		_ = audit(r, auth.Change, strings.TrimSpace(result+" "+member))
	}
	return Done{result}, clusterError(err)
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
