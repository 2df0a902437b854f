package sim

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

// A harm damages a file, at the latest at the byte that it is given.
type harm struct {
	name  string
	apply func(d *disk.Disk, file string, at int64) error
}

var (
	flip    = harm{"flip", func(d *disk.Disk, file string, at int64) error { return d.FlipBit(file, at, int(at%8)) }}
	shorten = harm{"shorten", (*disk.Disk).Shorten}
	remove  = harm{"delete", func(d *disk.Disk, file string, _ int64) error { return d.Delete(file) }}
	jam     = harm{"make unreadable", func(d *disk.Disk, file string, _ int64) error { return d.BreakReads(file) }}
	zero    = harm{"zero", func(d *disk.Disk, file string, at int64) error {
		data, err := d.ReadFile(file)
		return errors.Join(err, d.Overwrite(file, at, make([]byte, int64(len(data))-at)))
	}}
	// misplace is a write of valid bytes that went to the wrong place.
	misplace = harm{"misplace", func(d *disk.Disk, file string, at int64) error {
		data, err := d.ReadFile(file)
		at = max(at, 1)
		return errors.Join(err, d.Overwrite(file, at, data[:int64(len(data))-at]))
	}}
)

// written returns a file without the zeros that are allocated ahead of its end.
func (m *machine) written(file string) []byte {
	data, _ := m.disk.ReadFile(file)
	return bytes.TrimRight(data, "\x00")
}

func (m *machine) damage(h harm, file string) (at int64) {
	m.Helper()
	at = m.rng.Int64N(max(int64(len(m.written(file))), 1))
	m.damageAt(h, file, at)
	return at
}

func (m *machine) damageAt(h harm, file string, at int64) {
	m.Helper()
	m.harmed(fmt.Sprintf("%s %s at %d", h.name, file, at))
	m.must(h.name, h.apply(m.disk, file, at))
	tally.Add("damaged files", 1)
}

// settled returns a broker that was killed when idle, and the same one stopped cleanly.
func (r run) settled(retention time.Duration) []snapshot {
	m := r.newMachine(retention)
	m.start()
	if m.work(); retention == shortRetention {
		m.workPastRetention()
	}
	m.work()
	idle := m.awaitIdle()
	m.stop()
	return []snapshot{idle, m.snapshot()}
}

// awaitIdle waits until the disk has been left alone for a while. Retention writes entries of its own.
func (m *machine) awaitIdle() snapshot {
	for range 100 {
		if snapshots := m.snapshotsOf(func() { time.Sleep(time.Second / 2) }); len(snapshots) == 1 {
			return snapshots[0]
		}
	}
	m.failf("the broker never comes to rest")
	return snapshot{}
}

func (m *machine) mustReportDamage(err error, file string, latest int64) {
	m.Helper()
	if damage, ok := errors.AsType[*env.Damage](err); !ok || damage.File != file || damage.Offset > latest {
		m.failf("want damage to %s up to byte %d, got %v", file, latest, err)
	}
}

// mustRefuse shows that check and start both name the culprit, and that no message is deleted.
func (m *machine) mustRefuse(culprit string) {
	m.Helper()
	before := m.segmentContents()
	for _, err := range []error{m.tryCheck(), m.tryStart(), m.tryCheck()} {
		if err == nil || !strings.Contains(err.Error(), culprit) {
			m.failf("want an error that names %s, got %v", culprit, err)
		}
	}
	if after := m.segmentContents(); !slices.EqualFunc(before, after, bytes.Equal) {
		m.failf("the refused start changed the segments")
	}
}

func (m *machine) segmentContents() (contents [][]byte) {
	for _, file := range m.segments() {
		contents = append(contents, m.written(file))
	}
	return contents
}

// mustBeHonest audits a running broker, which may fail reads if it says why, but may not get them wrong.
func (m *machine) mustBeHonest(culprit string) (failedReads bool) {
	m.Helper()
	m.audit()
	found := m.History.Check(oneWorkload)
	m.must("history", found.Without(history.Unreadable).Err())
	for _, v := range found {
		if !strings.Contains(v.Detail+m.logs.String(), culprit) {
			m.failf("neither the reply nor the log names %s: %v", culprit, v)
		}
	}
	return len(found) > 0
}

func TestDamagedSegmentIsReportedAndKept(t *testing.T) {
	simulate(t, func(r run) {
		for _, s := range r.settled(longRetention) {
			for _, file := range s.kill().segments() {
				for _, h := range []harm{flip, pick(r, []harm{zero, misplace, jam})} {
					m := s.kill()
					at := m.damage(h, file)
					m.mustReportDamage(m.tryCheck(), file, at+1)
					if err := m.tryStart(); err != nil {
						m.mustReportDamage(err, file, at+1)
					} else {
						m.mustBeHonest(file)
						m.stop()
					}
					m.mustReportDamage(m.tryCheck(), file, at+1)
				}
			}
		}
	})
}

func TestDamageUnderARunningBrokerFailsReadsAndIsFoundUnasked(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.must("send", m.MustAccept(m.Send(steadyQueue, 4*segmentSize)))
		m.work()
		file := m.segments()[0]
		m.damageAt(flip, file, segmentSize+r.rng.Int64N(segmentSize))
		time.Sleep(time.Hour)
		if logs := m.logs.String(); !strings.Contains(logs, file+" is damaged at byte") {
			m.failf("the damage went unnoticed")
		}
		if !m.mustBeHonest(file) {
			m.failf("every message was read")
		}
		m.send()
		m.stop()
	})
}

// entries returns where the data of each entry lies.
func (m *machine) entries() (found []span) {
	_, err := log.Check(m.disk, logDir, func(e log.Entry) error {
		found = append(found, span{fmt.Sprintf("%s/%010d.log", logDir, e.At.Segment), e.At.Offset, e.At.Offset + int64(len(e.Data))})
		return nil
	})
	m.must("list the entries", err)
	return found
}

type span struct {
	file     string
	from, to int64
}

func TestMissingOrShortenedSegmentStopsTheStart(t *testing.T) {
	simulate(t, func(r run) {
		for _, s := range r.settled(shortRetention) {
			whole := s.kill()
			files, entries := whole.segments(), whole.entries()
			for _, file := range []string{files[0], files[len(files)/2], files[len(files)-1]} {
				for _, h := range []harm{remove, shorten} {
					m := s.kill()
					m.damage(h, file)
					m.mustRefuse(file)
				}
			}
			for i, e := range entries[:len(entries)-1] {
				if entries[i+1].file == e.file {
					m := s.kill()
					m.damageAt(shorten, e.file, e.to)
					m.mustRefuse(e.file)
				}
			}
		}
	})
}

func TestDamageToTheNewestEntriesAfterAKill(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.send()
		m.send()
		busy := m.snapshot()
		m.stop()
		entries := busy.kill().entries()
		damageEntry := func(e span) *machine {
			m := busy.kill()
			m.damageAt(flip, e.file, e.from+r.rng.Int64N(e.to-e.from))
			return m
		}
		vouchedFor, last := entries[len(entries)-2], entries[len(entries)-1]
		damageEntry(vouchedFor).mustRefuse(vouchedFor.file)

		// Nothing on the disk tells the last entry from a torn write.
		m = damageEntry(last)
		damaged := m.written(last.file)[last.from:]
		m.start()
		m.stop()
		kept := slices.IndexFunc(m.disk.Files(logDir), func(file string) bool {
			return bytes.Contains(m.written(file), damaged) && strings.Contains(m.logs.String(), file)
		})
		if kept < 0 {
			m.failf("the dropped entry was not set aside and reported")
		}
	})
}

func TestOneCopyOfTheMetadataIsEnough(t *testing.T) {
	simulate(t, func(r run) {
		copies := []string{logDir + "/meta.0", logDir + "/meta.1"}
		for _, s := range r.settled(shortRetention) {
			for _, h := range []harm{flip, zero, shorten, remove} {
				for i, file := range copies {
					m := s.kill()
					m.damage(h, file)
					m.mustRecover()
					m.damage(h, copies[1-i]) // The first must have been mended.
					m.mustRecover()
					m.damage(h, copies[0])
					m.damage(h, copies[1])
					m.mustRefuse(file)
				}
			}
		}
	})
}

func TestIndexIsRebuilt(t *testing.T) {
	simulate(t, func(r run) {
		for _, s := range r.settled(shortRetention) {
			for _, h := range []harm{flip, zero, misplace, shorten, remove, jam} {
				m := s.kill()
				for _, file := range m.disk.Files(indexDir) {
					m.damage(h, file)
				}
				m.mustRecover()
			}
			m := s.kill()
			m.damage(remove, indexDir)
			m.mustRecover()
		}
	})
}

func TestQueueKeepsItsOffsetsWhenAllItsMessagesHaveExpired(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(shortRetention)
		m.start()
		m.work()
		time.Sleep(5 * shortRetention)
		m.audit()
		expired := m.snapshot()
		m.stop()
		m = expired.powerCut()
		m.damage(remove, indexDir)
		m.start()
		m.work()
		m.verify(oneWorkload)
		m.stop()
	})
}

func TestDamagedStateIsRebuiltOrReported(t *testing.T) {
	simulate(t, func(r run) {
		for _, s := range []snapshot{pick(r, r.settled(longRetention)), pick(r, r.settled(shortRetention))} {
			for _, file := range s.disk.Files(stateDir) {
				for _, h := range []harm{flip, zero, shorten, remove} {
					if m := s.kill(); h.name == remove.name || len(m.written(file)) > 0 {
						m.damage(h, file)
						m.mustRecoverOrBlame(stateDir)
					}
				}
			}
		}
	})
}

func (m *machine) mustRecoverOrBlame(culprit string) {
	m.Helper()
	verdict, err := m.tryCheck(), m.tryStart()
	if err == nil {
		if err = m.Verify(m.rng, oneWorkload); !m.hasFailed() {
			m.must("verify", err)
		}
		// A broker that meets the damage late stops, and has told no lie before.
		found := m.History.Check(history.Floor{})
		m.must("history", found.Without(history.Unreadable, history.Hole, history.LostTail, history.BatchBroken, history.ProvesNothing).Err())
		err = m.tryStop()
	}
	if err != nil && (verdict == nil || !strings.Contains(err.Error(), culprit)) {
		m.failf("want check to fail and the broker to name %s, got %v and %v", culprit, verdict, err)
	}
}

func TestLostStateIsRebuiltOnlyFromAWholeLog(t *testing.T) {
	simulate(t, func(r run) {
		m := pick(r, r.settled(longRetention)).kill()
		m.damage(remove, stateDir)
		m.mustRecover()

		m = pick(r, r.settled(shortRetention)).kill()
		m.damage(remove, stateDir)
		m.mustRefuse(stateDir)
	})
}

func TestPartsOfAnotherDirectoryAreNotBelieved(t *testing.T) {
	simulate(t, func(r run) {
		ours, theirs := pick(r, r.settled(longRetention)), pick(r, r.settled(longRetention))
		swap := func(s snapshot, from snapshot, part string) *machine {
			m := s.kill()
			m.harmed("replace " + part)
			m.must("replace", m.disk.CopyFrom(from.disk, part))
			return m
		}
		swap(ours, theirs, indexDir).mustRecover()
		swap(ours, theirs, stateDir).mustRefuse(stateDir)
		swap(ours, theirs, logDir).mustRefuse(stateDir)
		first := ours.kill().segments()[0]
		swap(ours, theirs, first).mustRefuse(path.Base(first))

		// The same directory from an earlier day, as a partial restore leaves it.
		m := ours.kill()
		m.start()
		m.work()
		m.stop()
		later := m.snapshot()
		swap(later, ours, indexDir).mustRecover()
		swap(later, ours, stateDir).mustRecover()
		swap(later, ours, logDir).mustRefuse(logDir)

		m = later.kill()
		m.damage(remove, logDir)
		if err := m.tryStart(); err == nil {
			m.failf("the broker started without its log")
		}
	})
}

func TestSecondBrokerTouchesNothing(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.work()
		m.awaitIdle()
		second := *m
		second.server = nil
		var err error
		for _, s := range m.snapshotsOf(func() { err = second.tryStart() }) {
			if strings.HasPrefix(s.next.Path, dataDir+"/") && s.next.Kind != disk.Lock {
				m.failf("the second broker came to %s", s.next)
			}
		}
		if !errors.Is(err, env.ErrLocked) {
			m.failf("the second start gave %v", err)
		}
		m.verify(history.Floor{Sends: oneWorkload.Sends})
		m.stop()
	})
}
