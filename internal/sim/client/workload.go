package client

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/sim/history"
)

// The workload's topics.
const (
	// SteadyTopic is made by its first send, and stays.
	SteadyTopic  = "orders"
	steadyQueues = 3
	// churnTopic is created, grown, deleted and created again.
	churnTopic      = "drafts"
	mostChurnQueues = 3
)

// Workload is two producers, a consumer and an administrator, who act at the same time.
type Workload struct {
	Steps   int           // Of each actor.
	Pause   time.Duration // The longest between two steps.
	MaxBody int
}

// Run ends when each actor has made its steps or lost its connection. It
// returns only breaches of the protocol; all else is for the history's checker.
func (w Workload) Run(target Target, rng *rand.Rand) error {
	role := func(step func(*actor) error) func(*rand.Rand) error {
		return func(rng *rand.Rand) error {
			a := &actor{Workload: w, Target: target, rng: rng, next: map[Queue]int64{}}
			if err := a.run(step); !errors.Is(err, ErrDisconnected) {
				return err
			}
			return nil
		}
	}
	return together(rng, role((*actor).produce), role((*actor).produce), role((*actor).consume), role((*actor).administer))
}

type actor struct {
	Workload
	Target
	client *Client
	rng    *rand.Rand
	next   map[Queue]int64
}

func (a *actor) run(step func(*actor) error) (err error) {
	if a.client, err = a.Connect(); err != nil {
		return err
	}
	defer a.client.Close()
	for i := 0; i < a.Steps && err == nil; i++ {
		// Half of the steps follow at once, so that they meet the previous one's aftermath.
		time.Sleep(time.Duration(a.rng.Int64N(2) * a.rng.Int64N(int64(a.Pause)+1)))
		err = step(a)
	}
	return err
}

func (a *actor) do(calls ...Call) error {
	_, err := a.client.Pipeline(calls...)
	return err
}

func (a *actor) steadyQueue() Queue { return Queue{SteadyTopic, a.rng.Int32N(steadyQueues)} }

func (a *actor) send(q Queue, count int) Call {
	sizes := make([]int, count)
	for i := range sizes {
		sizes[i] = 1 + a.rng.IntN(a.MaxBody)
	}
	return a.Send(q, sizes...)
}

func (a *actor) produce() error {
	switch a.rng.IntN(6) {
	case 0:
		return a.do(a.send(a.steadyQueue(), 2+a.rng.IntN(4)))
	case 1:
		return a.do(a.send(a.steadyQueue(), 1), a.send(a.steadyQueue(), 2), a.send(a.steadyQueue(), 1))
	case 2:
		return a.do(a.send(a.steadyQueue(), 1).OneWay())
	default:
		return a.do(a.send(a.steadyQueue(), 1))
	}
}

func (a *actor) consume() error {
	q, options := a.steadyQueue(), PullOptions{Wait: 20 * time.Millisecond}
	switch a.rng.IntN(8) {
	case 0, 1, 2:
		return a.do(Commit(q, a.NewOffset()))
	case 3:
		return a.do(Commit(q, a.NewOffset()).OneWay())
	case 4:
		return a.do(QueryOffset(q))
	case 5:
		options.Commit = a.NewOffset()
	case 6:
		options.Tag = tags[a.rng.IntN(len(tags))]
	}
	result, err := a.client.Do(Pull(q, a.next[q], options))
	if result.Outcome == history.OK {
		a.next[q] = result.Value
	}
	return err
}

func (a *actor) administer() error {
	queues, err := a.DescribeTopic(churnTopic)
	switch choice := a.rng.IntN(4); {
	case err != nil:
		return err
	case queues == 0 || choice == 0 && queues < mostChurnQueues:
		return a.do(SetTopic(churnTopic, queues+1))
	case choice == 1:
		return a.do(DeleteTopic(churnTopic))
	}
	q := Queue{churnTopic, a.rng.Int32N(int32(queues))}
	return a.do(QueryOffset(q), Pull(q, 0, PullOptions{}), a.send(q, 1+a.rng.IntN(2)), Commit(q, a.NewOffset()))
}

// together runs actors at the same time, each with random numbers of its own.
func together(rng *rand.Rand, actors ...func(*rand.Rand) error) error {
	errs := make([]error, len(actors))
	var running sync.WaitGroup
	for i, act := range actors {
		own := rand.New(rand.NewPCG(rng.Uint64(), 0))
		running.Go(func() { errs[i] = act(own) })
	}
	running.Wait()
	return errors.Join(errs...)
}
