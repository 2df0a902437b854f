package admin

import (
	"io"
	"net/http"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/cluster"
)

// backupPatience is how long the taker of a backup may stand still.
const backupPatience = 30 * time.Second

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
