package local

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// tasks is safe for concurrent use. It holds the calls that run on after their request is answered. Who may ask
// about one is for the relay to say, since only it knows callers.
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

	cancel context.CancelFunc
	expiry *time.Timer
}

func (ts *tasks) start(ctx context.Context, catalog *Catalog, run func(context.Context, Reporter) (rawjson.Value, error)) (rawjson.Value, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if !ts.makeRoom(catalog.MaxTasks) {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInternal, "%d tasks are running, which is the limit; try again later", len(ts.all))
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t := &task{ID: rand.Text(), Status: mcp.TaskWorking, CreatedAt: now(), TTLMs: catalog.TaskLifetime.Milliseconds(), cancel: cancel}
	t.LastUpdatedAt = t.CreatedAt
	t.expiry = time.AfterFunc(catalog.TaskLifetime, func() { ts.expire(t) })
	ts.all[t.ID] = t
	ts.running.Go(func() {
		result, err := run(ctx, func(_, _ int, message string) {
			ts.update(t, func() { t.StatusMessage = message })
		})
		ts.update(t, func() { t.finish(result, err) })
	})
	return t.report().WithText(mcp.ResultType, mcp.ResultTask), nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// makeRoom forgets the task that ended longest ago, if the table is full.
func (ts *tasks) makeRoom(limit int) bool {
	if ts.all == nil {
		ts.all = map[string]*task{}
	}
	if len(ts.all) < limit {
		return true
	}
	var oldest *task
	for _, t := range ts.all {
		if t.Status != mcp.TaskWorking && (oldest == nil || t.LastUpdatedAt.Before(oldest.LastUpdatedAt)) {
			oldest = t
		}
	}
	if oldest != nil {
		ts.forget(oldest)
	}
	return oldest != nil
}

func (ts *tasks) expire(t *task) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.forget(t)
}

func (ts *tasks) forget(t *task) {
	t.cancel()
	t.expiry.Stop()
	delete(ts.all, t.ID)
}

// update changes a task that has not ended.
func (ts *tasks) update(t *task, change func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.Status == mcp.TaskWorking {
		change()
		t.LastUpdatedAt = now()
	}
}

func (t *task) finish(result rawjson.Value, err error) {
	if err != nil {
		t.Status, t.StatusMessage, t.Error = mcp.TaskFailed, err.Error(), jsonrpc.EncodeError(err)
		return
	}
	t.Status, t.StatusMessage, t.Result = mcp.TaskCompleted, "", mcp.Completed(mcp.CallTool, result, nil)
}

// report asks for polls that slow down as the task ages, so short ones end promptly.
func (t *task) report() rawjson.Value {
	t.PollIntervalMs = min(max(time.Since(t.CreatedAt)/4, 20*time.Millisecond), 2*time.Second).Milliseconds()
	return rawjson.Of(t)
}

func (ts *tasks) serve(r request) (rawjson.Value, error) {
	if err := mcp.RequireTasks(r.Params); err != nil {
		return nil, err
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	id := r.Params.Get("taskId").Text()
	t := ts.all[id]
	switch {
	case t == nil:
		return nil, mcp.UnknownTask(id)
	case r.Method == mcp.GetTask:
		return t.report(), nil
	case r.Method == mcp.CancelTask && t.Status == mcp.TaskWorking:
		t.Status, t.StatusMessage, t.LastUpdatedAt = mcp.TaskCancelled, "", now()
		t.cancel()
	}
	return rawjson.NewObject(), nil
}

func (ts *tasks) close() {
	ts.mu.Lock()
	for _, t := range ts.all {
		ts.forget(t)
	}
	ts.mu.Unlock()
	ts.running.Wait()
}
