package console

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
)

const (
	maxJobs          = 64
	maxJobsOfAnOwner = 4
)

// job is a change that outlasts its request. It ends with this process, and can be begun
// again where it stopped, since what it has done is in the brokers.
type job struct {
	ID    string
	Title phrase
	// Done of Total is its progress, if it can count. Otherwise there is a Report.
	Done, Total int64
	Report      string

	Ended, Stopped bool
	err            error
	account        string
	stop           context.CancelFunc
}

type jobs struct {
	ctx     context.Context
	stopAll context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	list []*job
}

// begin runs work, which reports its progress through update.
func (v *visit) begin(title phrase, work func(ctx context.Context, update func(func(*job))) error) error {
	js := &v.console.jobs
	js.mu.Lock()
	defer js.mu.Unlock()
	// A form that is sent twice would double a replay's rate, or have two resizes lift each other's pause.
	if slices.ContainsFunc(js.list, func(j *job) bool { return !j.Ended && j.Title.Error() == title.Error() }) {
		return say("That is running already. Wait for it, or stop it.")
	}
	if !js.makeRoom(ownerOf(v.Self.Name)) || js.ctx.Err() != nil {
		return say("Too many replays and resizes are running. Wait for one, or stop it.")
	}
	// The request's values say who is calling.
	ctx, stop := context.WithCancel(context.WithoutCancel(v.ctx))
	j := &job{ID: rand.Text(), Title: title, account: v.Self.Name, stop: stop}
	js.list = append(js.list, j)
	update := func(change func(*job)) {
		js.mu.Lock()
		defer js.mu.Unlock()
		change(j)
	}
	js.running.Go(func() {
		defer stop()
		defer context.AfterFunc(js.ctx, stop)()
		err := work(ctx, update)
		if err != nil { // Its account may be shut out, or this member stopping, with a topic left paused.
			v.console.config.Log.Warn("a change from the console has ended unfinished", "change", title.Error(), "account", j.account, "error", err)
		}
		update(func(j *job) { j.Ended, j.Stopped, j.err = true, err != nil && ctx.Err() != nil, err })
	})
	return nil
}

// makeRoom forgets a job that has ended, if it must.
func (js *jobs) makeRoom(owner string) bool {
	own := 0
	for _, j := range js.list {
		if ownerOf(j.account) == owner {
			own++
		}
	}
	if own < maxJobsOfAnOwner && len(js.list) < maxJobs {
		return true
	}
	i := slices.IndexFunc(js.list, func(j *job) bool { return j.Ended && (ownerOf(j.account) == owner || own < maxJobsOfAnOwner) })
	if i >= 0 {
		js.list = slices.Delete(js.list, i, i+1)
	}
	return i >= 0
}

func (js *jobs) close() {
	js.mu.Lock()
	js.stopAll()
	js.mu.Unlock()
	js.running.Wait()
}

// jobView is a job at one moment.
type jobView struct {
	job
	Failure *trouble
}

// Jobs returns the visitor's own.
func (v *visit) Jobs() (views []jobView) {
	js := &v.console.jobs
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, j := range js.list {
		if v.Admitted && j.account == v.Self.Name {
			view := jobView{job: *j}
			if j.err != nil && !j.Stopped {
				view.Failure = v.describe(j.err)
			}
			views = append(views, view)
		}
	}
	return views
}

// Busy tells whether one of them runs.
func (v *visit) Busy() bool {
	return slices.ContainsFunc(v.Jobs(), func(j jobView) bool { return !j.Ended })
}

func showJobs(v *visit) error { return v.render("jobs", phrase{}, nil) }

// endJob stops a job that runs, and forgets one that has ended.
func endJob(v *visit) error {
	js := &v.console.jobs
	js.mu.Lock()
	defer js.mu.Unlock()
	js.list = slices.DeleteFunc(js.list, func(j *job) bool {
		if j.ID != v.r.PathValue("id") || j.account != v.Self.Name {
			return false
		}
		j.stop()
		return j.Ended
	})
	return v.redirect(v.Back())
}
