package mcp

import (
	"slices"

	"mcpq/internal/wire/rawjson"
)

// The extensions that mcpq speaks besides tasks.
const (
	SkillsExtension = "io.modelcontextprotocol/skills"
	EventsExtension = "io.modelcontextprotocol/events"
)

// The request methods of those extensions.
const (
	ListSkills    = "skills/list"
	GetSkill      = "skills/get"
	ReadDirectory = "resources/directory/read"

	ListEvents        = "events/list"
	PollEvents        = "events/poll"
	StreamEvents      = "events/stream"
	SubscribeEvents   = "events/subscribe"
	UnsubscribeEvents = "events/unsubscribe"
)

// The notifications on a stream of events.
const (
	EventsActive     = "notifications/events/active"
	Event            = "notifications/events/event"
	EventsHeartbeat  = "notifications/events/heartbeat"
	EventsError      = "notifications/events/error"
	EventsTerminated = "notifications/events/terminated"
)

// The error codes of the events extension.
const (
	CodeNotFound    = -32023
	CodeExhausted   = -32025
	CodeUnsupported = -32026
)

// Skills describes the list of skills. Its capability is an extension.
func Skills() List { return List{"skills", ListSkills, "skills", "uri", SkillsExtension} }

// Events describes the list of kinds of event. Its capability is an extension.
func Events() List { return List{"events", ListEvents, "events", "name", EventsExtension} }

// Directory describes the children of a folder of resources.
func Directory() List { return List{"files", ReadDirectory, "resources", "uri", SkillsExtension} }

// ExtensionLists returns the lists that may be requested only from a server that declares their extension.
func ExtensionLists() []List { return []List{Skills(), Events()} }

// EveryList returns the lists of the core protocol, followed by those of the extensions.
func EveryList() []List {
	own := Lists()
	return append(own[:], ExtensionLists()...)
}

// HasExtension reports whether capabilities declare an extension.
func HasExtension(capabilities rawjson.Value, name string) bool {
	return capabilities.Get("extensions", name).Present()
}

// WithSkills adds the skills extension, with directoryRead, to a server's capabilities.
func WithSkills(capabilities rawjson.Value) rawjson.Value {
	return capabilities.WithPath(rawjson.Bool(true), "extensions", SkillsExtension, "directoryRead")
}

// IsAboutEvent reports whether a method's "name" param is the name of an event type.
func IsAboutEvent(method string) bool {
	return method == PollEvents || method == StreamEvents || method == SubscribeEvents || method == UnsubscribeEvents
}

// IsStream reports whether a method's request stays open for as long as the client listens.
func IsStream(method string) bool { return method == Listen || method == StreamEvents }

// Extensions returns the sorted names of the extensions that a client declares. It omits tasks, which affect no list.
func Extensions(capabilities rawjson.Value) []string {
	names := slices.DeleteFunc(capabilities.Get("extensions").Names(), func(name string) bool { return name == TasksExtension })
	slices.Sort(names)
	return names
}

// AppsExtension is the name of MCP Apps, whose tools have views.
const AppsExtension = "io.modelcontextprotocol/ui"
