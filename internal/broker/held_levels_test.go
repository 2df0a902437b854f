package broker_test

import (
	"slices"
	"testing"

	"github.com/apogeemq/apogee/internal/broker"
)

func TestDelayLevelsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"1s 5s 2h": "1s 5s 2h", " 1S,\t90s , 120m\r\n": "1s 90s 2h", "250ms 40d": "250ms 40d",
		"": "", "5": "", "0s": "", "-1s": "", "1.5h": "", "41d": "", "1w": "", "99999999999999999d": "",
	} {
		var levels broker.DelayLevels
		if err := levels.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && levels.String() != want {
			t.Errorf("%q: got %q, %v", text, levels, err)
		}
	}
}

func FuzzDelayLevels(f *testing.F) {
	f.Add(broker.DefaultDelayLevels().String())
	f.Fuzz(func(t *testing.T, text string) {
		var first, second broker.DelayLevels
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := second.UnmarshalText([]byte(first.String())); err != nil || !slices.Equal(first, second) || slices.Min(first) <= 0 || slices.Max(first) > broker.MaxDelay {
			t.Fatalf("%q became %v and then %v: %v", text, first, second, err)
		}
	})
}
