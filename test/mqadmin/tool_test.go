//go:build java

package mqadmin

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

const patience = 2 * time.Minute

// tool is a JVM that runs mqadmin, and stock clients for it to look at.
type tool struct {
	*harness.Driver
	isFive bool
	home   string
}

func startTool(t *testing.T, client harness.JavaClient, isFive bool) *tool {
	m := &tool{isFive: isFive, home: t.TempDir()}
	cmd, err := client.Driver(t.Context(), m.home)
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(m.home, "conf", "logback_tools.xml"), `<configuration><root level="OFF"/></configuration>`)
	cmd.Dir, cmd.Env = m.home, append(cmd.Environ(), "ROCKETMQ_HOME="+m.home)
	if m.Driver, err = harness.StartDriver(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Kill)
	return m
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// shell runs commands against one cluster.
type shell struct {
	*testing.T
	*tool
	nameServer, broker string
}

func (m *tool) at(t *testing.T, nameServer, broker string) *shell {
	s := &shell{t, m, nameServer, broker}
	s.call("Driver.OpenMqadmin", driver.Config{Name: "mqadmin", NameServer: nameServer}, nil)
	s.signAs("", "")
	return s
}

func (s *shell) call(method string, argument, result any) {
	s.Helper()
	if result == nil {
		result = new(any)
	}
	if err := s.Call(method, argument, result); err != nil {
		s.Fatalf("%s: %v", method, err)
	}
}

// signAs gives mqadmin a key, or none.
func (s *shell) signAs(key, secret string) {
	write(s.T, filepath.Join(s.home, "conf", "tools.yml"), fmt.Sprintf("accessKey: %q\nsecretKey: %q\n", key, secret))
}

// printed is a command's output, with one space for each run of them.
type printed struct {
	*testing.T
	line, text string
}

var (
	spaces     = regexp.MustCompile(`[ \t]+`)
	afterComma = regexp.MustCompile(`,\s+`)
	// gaveUp is how mqadmin's own limit of a few seconds shows, which a loaded machine can pass.
	gaveUp = regexp.MustCompile(`Remoting(Timeout|TooMuchRequest|Connect)Exception`)
	// bodyFile is where mqadmin puts the body of a message that it shows.
	bodyFile = regexp.MustCompile(`Message Body Path: (\S+/msgbodys/\w+)`)
)

// try takes words without spaces, in which $BROKER is the broker's address.
func (s *shell) try(format string, args ...any) printed {
	s.Helper()
	line := strings.ReplaceAll(fmt.Sprintf(format, args...), "$BROKER", s.broker)
	var text string
	for deadline := time.Now().Add(patience); ; {
		s.call("mqadmin.Run", append(strings.Fields(line), "-n", s.nameServer), &text)
		if !gaveUp.MatchString(text) || time.Now().After(deadline) {
			break
		}
	}
	text = spaces.ReplaceAllString(text, " ")
	for _, match := range bodyFile.FindAllStringSubmatch(text, -1) {
		body, err := os.ReadFile(match[1])
		if err != nil {
			s.Fatal(err)
		}
		text += "\nIn the file: " + string(body)
		_ = os.Remove(match[1]) // It is only litter.
	}
	return printed{s.T, line, strings.ReplaceAll(text, s.broker, "$BROKER")}
}

// run is try for a command that must print no exception.
func (s *shell) run(format string, args ...any) printed {
	s.Helper()
	return s.try(format, args...).lacks("Exception:", "Exception\n")
}

// await repeats a command until it prints what is wanted.
func (s *shell) await(want, format string, args ...any) {
	s.Helper()
	s.until(want, func() printed { return s.try(format, args...) })
}

func (s *shell) until(want string, command func() printed) {
	s.Helper()
	for deadline, retry := time.Now().Add(patience), time.Tick(500*time.Millisecond); ; <-retry {
		if p := command(); p.matches(want) || time.Now().After(deadline) {
			p.has(want)
			return
		}
	}
}

// matches takes … for any text within a line.
func (p printed) matches(want string) bool {
	return regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*")).MatchString(p.text)
}

func (p printed) has(wanted ...string) printed {
	p.Helper()
	for _, want := range wanted {
		if !p.matches(want) {
			p.Errorf("mqadmin %s did not print %q:\n%.2500s", p.line, want, p.text)
		}
	}
	return p
}

func (p printed) lacks(unwanted ...string) printed {
	p.Helper()
	for _, text := range unwanted {
		if p.matches(text) {
			p.Errorf("mqadmin %s printed %q:\n%.2500s", p.line, text, p.text)
		}
	}
	return p
}

// find returns the first group of a pattern that the output must match.
func (p printed) find(pattern string) string {
	p.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.text)
	if match == nil {
		p.Fatalf("mqadmin %s printed nothing like %s:\n%.2500s", p.line, pattern, p.text)
	}
	return match[1]
}

// either chooses by mqadmin's release.
func (s *shell) either(four, five string) string {
	if s.isFive {
		return five
	}
	return four
}

// open starts a stock client, which lasts until the test ends.
func (s *shell) open(kind string, config driver.Config) {
	s.Helper()
	config.NameServer = s.nameServer
	s.call("Driver.Open"+kind, config, nil)
	s.Cleanup(func() { s.call(config.Name+".Close", driver.None{}, nil) })
}

// send sends each body with itself as key and tag.
func (s *shell) send(producer, topic string, bodies ...string) (receipts []driver.Receipt) {
	s.Helper()
	send := driver.Send{Mode: driver.Sync}
	for _, body := range bodies {
		send.Messages = append(send.Messages, driver.Message{Topic: topic, Tag: body, Key: body, Body: body})
	}
	s.call(producer+".Send", send, &receipts)
	return receipts
}

// receive waits until a consumer is given a body, and drops what comes with it.
func (s *shell) receive(consumer, body string) {
	s.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		var deliveries []driver.Delivery
		s.call(consumer+".Poll", driver.None{}, &deliveries)
		for _, d := range deliveries {
			if d.Message.Body == body {
				return
			}
		}
	}
	s.Fatalf("%s was not given %q", consumer, body)
}
