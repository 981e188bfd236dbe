package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fair"
	"mcpq/internal/base/fault"
	"mcpq/internal/relay/suspend"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// tasks holds the calls that keep running after their request is answered. It does not check who may access a
// task: the relay's ledger does that. It is safe for concurrent use.
type tasks struct {
	running sync.WaitGroup

	mu  sync.Mutex
	all map[string]*task
}

type task struct {
	ID             string        `json:"taskId"`
	Status         string        `json:"status"`
	StatusMessage  string        `json:"statusMessage,omitzero"`
	CreatedAt      time.Time     `json:"createdAt"`
	LastUpdatedAt  time.Time     `json:"lastUpdatedAt"`
	TTLMs          int64         `json:"ttlMs"`
	PollIntervalMs int64         `json:"pollIntervalMs"`
	Result         rawjson.Value `json:"result,omitzero"`
	Error          rawjson.Value `json:"error,omitzero"`

	// desk holds the task's questions. While one is open, a working task is reported as input_required.
	desk   *suspend.Desk
	caller string
	cancel context.CancelFunc
	expiry *time.Timer
}

type work func(context.Context, Reporter) (rawjson.Value, error)

// start runs work as a task, and returns the result that tells the client about the task.
func (ts *tasks) start(ctx context.Context, r request, run work) (rawjson.Value, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	who := CallerOf(ctx).Name
	if err := ts.makeRoom(who, r.catalog.MaxTasks); err != nil {
		return nil, err
	}
	t := &task{caller: who, ID: rand.Text(), Status: mcp.TaskWorking, CreatedAt: now(), TTLMs: r.catalog.TaskLifetime.Milliseconds(), desk: suspend.NewDesk(r.Message)}
	ctx, t.cancel = context.WithCancel(suspend.WithAsker(context.WithoutCancel(ctx), t.desk.Ask))
	t.LastUpdatedAt = t.CreatedAt
	t.expiry = time.AfterFunc(r.catalog.TaskLifetime, func() { ts.expire(t.ID) })
	ts.all[t.ID] = t
	announcement := t.report().WithText(mcp.ResultType, mcp.ResultTask)
	ts.running.Go(func() {
		result, err := run(ctx, func(_, _ int, message string) {
			ts.update(t, func() { t.StatusMessage = message })
		})
		ts.update(t, func() { t.finish(result, err) })
	})
	return announcement, nil
}

// startAfterQuestion starts a task whose first question is asked through the original call. It returns the task
// to the client only after that question is over, or the work has ended.
func (ts *tasks) startAfterQuestion(call context.Context, r request, run work) (rawjson.Value, error) {
	answered, announce := context.WithCancel(call)
	defer announce()
	announcement, err := ts.start(call, r, func(task context.Context, report Reporter) (rawjson.Value, error) {
		defer announce()
		var hasAsked atomic.Bool
		return run(suspend.WithAsker(task, func(ctx context.Context, requests rawjson.Value) (rawjson.Value, error) {
			if hasAsked.Swap(true) {
				return suspend.AskerOf(task)(ctx, requests)
			}
			defer announce()
			return suspend.AskerOf(call)(ctx, requests)
		}), report)
	})
	if err != nil {
		return nil, err
	}
	if <-answered.Done(); call.Err() != nil { // The call was cancelled, so the client will never learn the task's id.
		ts.expire(announcement.Get("taskId").Text())
		return nil, context.Cause(call)
	}
	return announcement, nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// makeRoom fails if a caller has used up its share of the running tasks. If the table is full, it evicts a
// finished task: the one that ended first, from the caller that has the most finished tasks.
func (ts *tasks) makeRoom(who string, limit int) error {
	if ts.all == nil {
		ts.all = map[string]*task{}
	}
	var running fair.Shares
	ended := map[string]int{}
	for _, t := range ts.all {
		if t.Status == mcp.TaskWorking {
			running.Add(t.caller, 1)
		} else {
			ended[t.caller]++
		}
	}
	if !running.Take(who, 1, limit) {
		return jsonrpc.Errorf(jsonrpc.CodeInternal, "too many tasks are running (the limit is %d, shared among callers); try again later", limit)
	}
	if len(ts.all) < limit {
		return nil
	}
	var oldest *task
	for _, t := range ts.all {
		if t.Status != mcp.TaskWorking && (oldest == nil || cmp.Or(cmp.Compare(ended[oldest.caller], ended[t.caller]), t.LastUpdatedAt.Compare(oldest.LastUpdatedAt)) < 0) {
			oldest = t
		}
	}
	ts.forget(oldest)
	return nil
}

func (ts *tasks) expire(id string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.all[id]; t != nil {
		ts.forget(t)
	}
}

func (ts *tasks) forget(t *task) {
	t.cancel()
	t.expiry.Stop()
	delete(ts.all, t.ID)
}

// update applies change to a task, unless the task has ended.
func (ts *tasks) update(t *task, change func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.Status == mcp.TaskWorking {
		change()
		t.LastUpdatedAt = now()
	}
}

func (t *task) finish(result rawjson.Value, err error) {
	if failure, isOurs := errors.AsType[*fault.Failure](err); isOurs { // Prefer the public message, since the caller may be remote.
		err = errors.New(cmp.Or(failure.Public, failure.Message))
	}
	if err != nil {
		t.Status, t.StatusMessage, t.Error = mcp.TaskFailed, err.Error(), jsonrpc.EncodeError(err)
		return
	}
	t.Status, t.StatusMessage, t.Result = mcp.TaskCompleted, "", mcp.Completed(mcp.CallTool, result, nil)
}

// report returns the task's status. The suggested poll interval grows with the task's age, so that the end of a short task is noticed quickly.
func (t *task) report() rawjson.Value {
	t.PollIntervalMs = min(max(time.Since(t.CreatedAt)/4, 20*time.Millisecond), 2*time.Second).Milliseconds()
	if questions := t.desk.Open(); questions != nil && t.Status == mcp.TaskWorking {
		return rawjson.Of(t).WithText("status", mcp.TaskInputRequired).With("inputRequests", questions)
	}
	return rawjson.Of(t)
}

func (ts *tasks) serve(ctx context.Context, r request) (rawjson.Value, error) {
	if err := mcp.RequireTasks(r.Params); err != nil {
		return nil, err
	}
	id := r.Params.Get("taskId").Text()
	t, report := ts.find(id)
	switch {
	case t == nil:
		return nil, mcp.UnknownTask(id)
	case r.Method == mcp.GetTask:
		return report, nil
	case r.Method == mcp.UpdateTask:
		t.desk.Answer(ctx, r.Params.Get("inputResponses"))
	default:
		ts.update(t, func() { t.Status, t.StatusMessage = mcp.TaskCancelled, "" })
		t.cancel()
	}
	return rawjson.NewObject(), nil
}

func (ts *tasks) find(id string) (t *task, report rawjson.Value) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t = ts.all[id]; t != nil {
		report = t.report()
	}
	return t, report
}

func (ts *tasks) close() {
	ts.mu.Lock()
	for _, t := range ts.all {
		ts.forget(t)
	}
	ts.mu.Unlock()
	ts.running.Wait()
}
