package console_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
)

func TestAnExportEndsWithWhatTheTopicHadAtItsStart(t *testing.T) {
	v := alone(t)
	v.call(http.MethodPut, "topics/orders", admin.NewTopic{})
	const count = 8 // They are more than a socket holds, so the export waits for its reader.
	for range count {
		v.send("orders", admin.Send{Body: strings.Repeat("x", 2<<20)})
	}
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+v.api.Addresses[0]+"/messages/export?topic=orders&order=oldest", nil)
	v.must(err)
	response, err := v.browser.Do(r)
	v.must(err)
	defer response.Body.Close()
	time.Sleep(5 * time.Millisecond) // Store times are in milliseconds.
	v.send("orders", admin.Send{Body: "late"})
	lines, err := io.ReadAll(response.Body)
	v.must(err)
	if got := strings.Count(string(lines), "\n"); got != count {
		t.Errorf("the export has %d messages, want %d", got, count)
	}
}

func TestWhoMayOnlyPublishLearnsThatATestMessageIsStored(t *testing.T) {
	v := alone(t)
	v.call(http.MethodPut, "topics/orders", admin.NewTopic{})
	rule, err := auth.ParseRule("allow publish topic orders")
	v.must(err)
	v.addAccounts(operator, auth.Account{Name: "till", Role: auth.RoleMain, Rules: []auth.Rule{rule}})
	v.as("till").post("/topics/orders/send", "broker", "broker-a", "body", "hello").is(http.StatusOK).has("The message is stored.").lacks("no such message")
}
