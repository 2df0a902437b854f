package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/araddon/dateparse"

	"github.com/apogeemq/apogee/internal/admin"
)

// moment is a date with or without a time. It is local unless it names its zone.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	m.at, err = parseMoment(strings.TrimSpace(string(text)))
	return err
}

// String is for the API, and empty if no time was given.
func (m moment) String() string {
	if m.at.IsZero() {
		return ""
	}
	return m.at.UTC().Format(time.RFC3339Nano)
}

func parseMoment(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil && t.Unix() >= 0 {
		return t, nil
	}
	// The strict form refuses 01/02/2030, which may be in January or in February.
	t, err := dateparse.ParseStrict(text)
	if err == nil {
		t, err = dateparse.ParseLocal(text)
	}
	// Go takes a zone's name that it does not know for UTC.
	zone, offset := t.Zone()
	guessed := offset == 0 && t.Location() != time.Local && zone != "" && zone != "UTC" && zone != "GMT"
	// A bare number such as 2030 is more likely a mistaken offset than a year.
	if err != nil || guessed || len(text) < len("20300131") || t.Year() < 1970 || t.Year() > 9000 {
		return time.Time{}, fmt.Errorf("%.60q is not a time that can be read in one way only; write it like '2030-01-31 08:00' or 2030-01-31T08:00:00+08:00", text)
	}
	return t, nil
}

// past is a moment, or how long ago one was.
type past struct{ moment }

func (p *past) UnmarshalText(text []byte) error {
	var ago admin.Duration
	if ago.UnmarshalText([]byte(strings.TrimSuffix(string(text), " ago"))) == nil && string(text) != "0" {
		p.at = time.Now().Add(-time.Duration(ago))
		return nil
	}
	if err := p.moment.UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, or like 10m for 10 minutes ago", err)
	}
	return nil
}

// The ends of a queue.
const (
	atStart = "start"
	atEnd   = "end"
)

// place is one of a queue's ends, or a time.
type place struct {
	end string
	past
}

func (p *place) UnmarshalText(text []byte) error {
	if word := strings.ToLower(string(text)); word == atStart || word == atEnd {
		p.end = word
		return nil
	}
	if err := p.past.UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, or as start or end", err)
	}
	return nil
}

func (p place) String() string { return p.end + p.past.String() }

// rangeFlags narrow a list of messages by their store time.
type rangeFlags struct {
	From  past `placeholder:"TIME" help:"Leave out what was stored earlier: a date and time, or 10m for 10 minutes ago."`
	Until past `placeholder:"TIME" help:"Leave out what was stored then or later."`
}

func (f *rangeFlags) Validate() error {
	if !f.Until.at.IsZero() && !f.From.at.Before(f.Until.at) {
		return fmt.Errorf("--from is %s, and must be before --until, which is %s", cell(f.From.at), cell(f.Until.at))
	}
	return nil
}
