package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// consentFlag is for a command that destroys something.
type consentFlag struct {
	Yes bool `short:"y" help:"Do not ask for confirmation."`
}

// confirm returns an error unless the user agrees.
func (f *consentFlag) confirm(ctx context.Context, out *streams, format string, args ...any) error {
	if f.Yes {
		return nil
	}
	question := printable(fmt.Sprintf(format, args...))
	// What a script has on its standard input is not meant as an answer.
	if _, isFile := out.stdin.(*os.File); isFile && !isTerminal(out.stdin) {
		return fmt.Errorf("%s\nnothing was changed: there is no terminal to ask on; add --yes", question)
	}
	fmt.Fprintf(out.stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(out.stdin, 1<<10)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(out.stderr)
	}
	return errors.New("nothing was changed: you did not confirm")
}

// progress tells how long work is going: on one line of a terminal, and now and
// then in a log. Short work prints nothing. One goroutine may use it.
type progress struct {
	w           io.Writer
	live, shown bool
	next        time.Time
}

func (s *streams) progress() *progress {
	return &progress{w: s.stderr, live: isTerminal(s.stderr), next: time.Now().Add(time.Second)}
}

func (p *progress) report(format string, args ...any) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	text := printable(fmt.Sprintf(format, args...))
	if p.live {
		fmt.Fprintf(p.w, "\r%s\x1b[K", text)
		p.next, p.shown = now.Add(200*time.Millisecond), true
	} else {
		fmt.Fprintln(p.w, text)
		p.next = now.Add(5 * time.Second)
	}
}

// clear takes the line away, before anything else is printed.
func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.w, "\r\x1b[K")
		p.shown = false
	}
}
