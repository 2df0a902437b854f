package doctor

import "testing"

func TestCommandKeepsANameOneWordForTheShell(t *testing.T) {
	for name, want := range map[string]string{
		"billing": "apogee group lag billing", "-a|b": "apogee group lag -- '-a|b'", "it's; $(id)": `apogee group lag 'it'\''s; $(id)'`,
	} {
		if got := command("group lag", nil, name); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
