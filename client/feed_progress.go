package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/wire"
)

// progress is where a feed keeps its offsets.
type progress interface {
	// load returns noOffset for a queue that has none.
	load(context.Context, Queue) (int64, error)
	// save returns the queues whose offsets it has stored.
	save(context.Context, map[Queue]int64) ([]Queue, error)
}

type brokerProgress struct{ *feed }

func (p brokerProgress) load(ctx context.Context, q Queue) (int64, error) {
	return p.committedOffset(ctx, q)
}

func (p brokerProgress) save(ctx context.Context, offsets map[Queue]int64) (saved []Queue, err error) {
	var mu sync.Mutex
	err = eachAtOnce(slices.Collect(maps.Keys(offsets)), func(q Queue) error {
		_, err := p.client.call(ctx, q.Broker, request{code: wire.UpdateConsumerOffset, slaveOK: true, fields: func(e *wire.Encoder) {
			p.nameQueue(e, q)
			e.Int("commitOffset", offsets[q])
		}})
		if err != nil {
			return fmt.Errorf("commit offset %d of %v: %w", offsets[q], q, err)
		}
		mu.Lock()
		defer mu.Unlock()
		saved = append(saved, q)
		return nil
	})
	return saved, err
}

const offsetFileVersion = 1

// localProgress keeps the offsets of a feed that shares them with nobody: in
// memory, and in a file if it has a path.
type localProgress struct {
	path string

	mu      sync.Mutex
	offsets map[Queue]int64
}

type offsetFile struct {
	Version int          `json:"version"`
	Offsets []fileOffset `json:"offsets"`
}

type fileOffset struct {
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	Queue  int    `json:"queue"`
	Offset int64  `json:"offset"`
}

func newLocalProgress() *localProgress { return &localProgress{offsets: map[Queue]int64{}} }

// useFile reads the file, and writes it to find out early whether it can.
func (p *localProgress) useFile(path string) error {
	p.path = path
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p.write()
	}
	if err != nil {
		return err
	}
	var file offsetFile
	if err := json.Unmarshal(text, &file); err != nil || file.Version != offsetFileVersion {
		return invalid("settings: %s is no offset file of version %d; name another, or delete it to begin at Start", path, offsetFileVersion)
	}
	for _, o := range file.Offsets {
		p.offsets[Queue{Topic: o.Topic, Broker: o.Broker, ID: o.Queue}] = max(o.Offset, 0)
	}
	return p.write()
}

func (p *localProgress) load(_ context.Context, q Queue) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset, found := p.offsets[q]; found {
		return offset, nil
	}
	return noOffset, nil
}

func (p *localProgress) save(_ context.Context, offsets map[Queue]int64) ([]Queue, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if maps.Copy(p.offsets, offsets); p.path != "" {
		if err := p.write(); err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Keys(offsets)), nil
}

// write replaces the file in one step, so that a crash leaves the old or the new.
func (p *localProgress) write() error {
	file := offsetFile{Version: offsetFileVersion}
	for _, q := range slices.SortedFunc(maps.Keys(p.offsets), compareQueues) {
		file.Offsets = append(file.Offsets, fileOffset{q.Topic, q.Broker, q.ID, p.offsets[q]})
	}
	draft, err := os.OpenFile(p.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(draft).Encode(file), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), p.path)
}
