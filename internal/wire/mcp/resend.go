package mcp

import (
	"bytes"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/sse"
)

// IsRepeatable reports whether a method is safe to run twice. An unknown method is assumed to be unsafe.
func IsRepeatable(method string) bool {
	switch method {
	case Initialize, Discover, Ping, ReadResource, GetPrompt, Complete, Subscribe, Unsubscribe, Listen, SetLogLevel,
		GetTask, TaskResult, ListTasks, ListSkills, GetSkill, ReadDirectory, ListEvents, PollEvents:
		return true
	default:
		_, isList := ListOf(method)
		return isList
	}
}

// AnswerIn finds the JSON-RPC answer in the body of an HTTP error response, which may be JSON or an event stream. It prefers an answer with an
// id. damaged is set if there is no answer, but some text looks like one and cannot be parsed.
func AnswerIn(body []byte) (answer *jsonrpc.Message, damaged bool) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	texts := [][]byte{body}
	if _, err := rawjson.Parse(body); err != nil {
		events := sse.NewReader(bytes.NewReader(body), len(body), sse.Position{})
		for event, err := events.Next(); err == nil; event, err = events.Next() {
			texts = append(texts, event.Data)
		}
	}
	for _, text := range texts {
		messages, _, err := jsonrpc.Split(text)
		damaged = damaged || err != nil && (bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || bytes.Contains(text, []byte(`"jsonrpc"`)))
		for _, m := range messages {
			if m.Valid() && m.IsResponse() && (answer == nil || !answer.ID.Present()) {
				answer = m
			}
		}
	}
	return answer, damaged && answer == nil
}

// IsKnownRequest reports whether a method is a client-to-server request that mcpq knows.
func IsKnownRequest(method string) bool {
	return method == CallTool || IsRepeatable(method) || IsAboutTask(method) || IsAboutEvent(method)
}
