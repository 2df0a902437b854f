//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"regexp"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/rig"
)

// systemID names a broker in the names of cells.
type systemID string

const (
	apogee   systemID = "apogee"
	rocketMQ systemID = "rocketmq"
	kafka    systemID = "kafka"
	natsID   systemID = "nats"
)

// way is an interface, and how each feature is timed through it.
type way struct {
	id, name, peerName string
	peer               systemID // The one that has the same interface, if any.
	ours, theirs       trials
	// byHand ways are timed by the command or page, so they compare only with their own peer.
	byHand bool
	// spares says why the peer is left out of a row, if it is.
	spares func(*row) string
}

type trials map[feature]trial

// trial makes one run on a fresh topic, and checks that its work was done.
type trial func(ctx context.Context, t turn) (bench.Result, error)

// cell is one figure.
type cell struct {
	section *section
	row     *row
	way     *way
	system  systemID
}

func (c cell) String() string { return c.row.id + "/" + c.way.id + "/" + string(c.system) }

// trial returns nil where the system does not offer the feature that way.
func (c cell) trial() trial {
	if c.system == apogee {
		return c.way.ours[c.row.feature]
	}
	return c.way.theirs[c.row.feature]
}

func (c cell) spared() string {
	if c.system == apogee || c.way.spares == nil {
		return ""
	}
	return c.way.spares(c.row)
}

// isTime says that its figure is seconds, where others are messages a second.
func (c cell) isTime() bool { return c.way.byHand || c.row.feature == readTail }

func selectCells(only *regexp.Regexp) (cells []cell) {
	for _, s := range sections {
		for _, r := range s.rows {
			for _, w := range s.ways {
				for _, system := range []systemID{apogee, w.peer} {
					if c := (cell{s, r, w, system}); c.trial() != nil && c.spared() == "" && (only == nil || only.MatchString(c.String())) {
						cells = append(cells, c)
					}
				}
			}
		}
	}
	return cells
}

// turn is a broker's run of a row.
type turn struct {
	*rig.Instance
	*row
	system   systemID
	duration time.Duration
}

// sending is the row's load, for the length of the run.
func (t turn) sending() bench.SendConfig {
	config := t.SendConfig
	config.Duration = t.duration
	return config
}

// filling is the load that makes the row's backlog.
func (t turn) filling() bench.SendConfig {
	config := usual.sized(t.BodySize).SendConfig
	config.Messages = max(int64(t.duration.Seconds()*t.backlog), 1)
	if t.feature == readByTag || t.feature == readBySQL {
		config.Messages = max(config.Messages, 10*oneIn)
	}
	return config
}

func (t turn) probing() bench.LatencyConfig {
	return bench.LatencyConfig{Limit: bench.Limit{Duration: t.duration}, BodySize: t.BodySize, Pause: bench.DefaultPause}
}

// rest comes between filling a backlog and reading it.
func (t turn) rest(ctx context.Context) error {
	if err := t.Settle(ctx); err != nil || !t.cold {
		return err
	}
	return t.Chill()
}

// reread adds up passes over a backlog, since one can be too short to time. A cold one has only its first.
func (t turn) reread(pass func() (bench.Result, error)) (total bench.Result, err error) {
	for began := time.Now(); total.Messages == 0 || !t.cold && time.Since(began) < t.duration/3; {
		result, err := pass()
		if err != nil || result.Messages == 0 {
			return result, err
		}
		total.Messages, total.Elapsed = total.Messages+result.Messages, total.Elapsed+result.Elapsed
	}
	return total.Over(total.Elapsed), nil
}

// tlsConfig takes any certificate, since each broker makes its own, and all is on loopback.
func (t turn) tlsConfig() *tls.Config {
	if !t.tls {
		return nil
	}
	return &tls.Config{InsecureSkipVerify: true}
}

func (t turn) access() bench.Access {
	access := t.Access
	if t.tls {
		access.Dial = (&tls.Dialer{Config: t.tlsConfig()}).DialContext
	}
	return access
}

// afterDelay takes the wait of a retry out of a run that went through a whole backlog.
func afterDelay(result bench.Result, stored int64) bench.Result {
	result.Missing = max(stored-result.Messages, 0)
	return result.Over(result.Elapsed - delay)
}
