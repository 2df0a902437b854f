package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/apogeemq/apogee/client"
)

// memberVariable holds the member that a child process is to be.
const memberVariable = "APOGEE_EXAMPLE_MEMBER"

// event is what a member tells its parent about a record, as a line of its output.
type event string

const (
	polled   event = "polled"
	effect   event = "effect"
	finished event = "finished"
	killMe   event = "kill"
)

// journal counts events by record.
type journal map[event]map[string]int

func tell(e event, r *client.Delivery) { fmt.Printf("%s %s\n", e, r.Body) }

func awaitKill() {
	fmt.Println(killMe)
	select {}
}

func becomeMemberIfAsked() {
	encoded, asked := os.LookupEnv(memberVariable)
	if !asked {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends with the parent.
		os.Exit(1)
	}()
	var m member
	if err := json.Unmarshal([]byte(encoded), &m); err != nil {
		log.Fatal(err)
	}
	if err := m.consume(context.Background()); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// spawn runs the member as a child process, and kills that where it is to die.
func (m *member) spawn(ctx context.Context) (journal, error) {
	program, findErr := os.Executable()
	encoded, encodeErr := json.Marshal(m)
	var complaints bytes.Buffer
	child := exec.CommandContext(ctx, program)
	child.Env, child.Stderr = append(os.Environ(), memberVariable+"="+string(encoded)), &complaints
	_, inErr := child.StdinPipe()
	output, outErr := child.StdoutPipe()
	if err := errors.Join(findErr, encodeErr, inErr, outErr); err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}

	events, killed := journal{polled: {}, effect: {}, finished: {}}, false
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if e, record, _ := strings.Cut(lines.Text(), " "); event(e) == killMe {
			killed = child.Process.Kill() == nil
		} else {
			events[event(e)][record]++
		}
	}
	switch err := child.Wait(); {
	case killed:
	case err != nil:
		return nil, fmt.Errorf("the member with dedup %s failed: %w\n%s", m.Protection, err, &complaints)
	case m.DieAt != nowhere:
		return nil, fmt.Errorf("the member with dedup %s never got to the point %s", m.Protection, m.DieAt)
	}
	return events, nil
}
