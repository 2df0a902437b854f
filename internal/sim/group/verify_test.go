package group

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// judge audits the leader and checks the history. A leader that has been deposed
// and does not know it may serve pulls, whose bounds are then out of date.
func (w *world) judge(floor history.Floor, excused ...history.Flaw) history.Violations {
	w.Helper()
	w.must("send", w.MustAccept(w.Send(steadyQueue, 10)))
	w.must("audit", w.Audit(w.ownRNG()))
	return w.History.Check(floor).Without(append(excused, history.BoundsFell)...)
}

func (w *world) verify() {
	w.Helper()
	w.settle()
	w.must("history", w.judge(history.Floor{Sends: 1}).Err())
	w.mustAgree()
}

func (m *machine) backup() []byte {
	m.Helper()
	var stream bytes.Buffer
	m.must("backup", m.node().Backup(m.Context(), func() io.Writer { return &stream }))
	return stream.Bytes()
}

func restore(d *disk.Disk, backup []byte) error {
	return cluster.ReceiveBackup(store.Site{FS: d, Dir: dataDir, Log: slog.New(slog.DiscardHandler)}, bytes.NewReader(backup), func(_, _ int64) {})
}

// mustAgree shows that all members have the leader's entries and rows, however each
// came by them. So what the audit has read of one, it could have read of any.
func (w *world) mustAgree() {
	w.Helper()
	var members []*machine
	for _, m := range w.running() {
		if slices.ContainsFunc(w.leader().view().Members, func(member cluster.Member) bool { return member.ID == m.view().Self.ID }) {
			members = append(members, m)
		}
	}
	var contents []string
	// They differ while one catches up, and for a moment whenever time brings on an entry.
	for deadline := time.Now().Add(settleTime); time.Now().Before(deadline); time.Sleep(10 * lookEvery) {
		time.Sleep(3 * lookEvery)
		backups := make([]bytes.Buffer, len(members))
		var errs []error
		for i, m := range members {
			errs = append(errs, m.node().Backup(w.Context(), func() io.Writer { return &backups[i] }))
		}
		if err := errors.Join(errs...); err != nil {
			contents = []string{err.Error()}
			continue
		}
		contents = nil
		for _, backup := range backups {
			contents = append(contents, w.describe(backup.Bytes()))
		}
		if len(slices.Compact(slices.Clone(contents))) == 1 {
			return
		}
	}
	w.Fatalf("the members differ:\n%s", strings.Join(contents, "\n"))
}

// describe leaves out the rows by which each replica rescues held messages at its own pace.
func (w *world) describe(backup []byte) string {
	w.Helper()
	d, entries, rows := disk.New(), crc32.NewIEEE(), map[byte]uint32{}
	w.must("restore", restore(d, backup))
	found, err := log.Check(d, path.Join(dataDir, "log"), func(e log.Entry) error {
		fmt.Fprint(entries, e.Index, e.Term, e.At, crc32.ChecksumIEEE(e.Data))
		return nil
	})
	w.must("check", err)
	db, err := state.OpenReadOnly(d, path.Join(dataDir, "state"))
	w.must("state", err)
	defer db.Close()
	w.must("rows", db.ScanRange(nil, nil, func(key state.Key, value []byte) bool {
		if table := key[0]; !strings.ContainsRune("BKU", rune(table)) {
			rows[table] = crc32.Update(crc32.Update(rows[table], crc32.IEEETable, key), crc32.IEEETable, value)
		}
		return true
	}))
	return fmt.Sprintf("segments %d to %d, entries up to %d: %x; rows: %x", found.FirstSegment, found.LastSegment, found.LastIndex, entries.Sum32(), rows)
}
