package mcp

import (
	"bytes"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/sse"
)

// IsRepeatable reports the methods that do no harm if they run twice. An unknown one may.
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

// AnswerIn finds the JSON-RPC answer in the body of an HTTP response that is no
// success, whether that is JSON or an event stream. It prefers one with an id.
// Damaged reports text that begins like an answer and cannot be read.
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

// IsKnownRequest reports whether a method is one that mcpq knows a client to ask of a server.
func IsKnownRequest(method string) bool {
	return method == CallTool || IsRepeatable(method) || IsAboutTask(method) || IsAboutEvent(method)
}
