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

// Their requests.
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

// Error codes that came with events.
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

// ExtensionLists returns the lists that may be asked only of a server that declares them.
func ExtensionLists() []List { return []List{Skills(), Events()} }

// EveryList returns the protocol's own, and then those of the extensions.
func EveryList() []List {
	own := Lists()
	return append(own[:], ExtensionLists()...)
}

// HasExtension reports whether capabilities declare an extension.
func HasExtension(capabilities rawjson.Value, name string) bool {
	return capabilities.Get("extensions", name).Present()
}

// WithSkills adds the skills extension, with its reading of folders, to a server's capabilities.
func WithSkills(capabilities rawjson.Value) rawjson.Value {
	return capabilities.WithPath(rawjson.Bool(true), "extensions", SkillsExtension, "directoryRead")
}

// IsAboutEvent reports whether method names a kind of event in its name.
func IsAboutEvent(method string) bool {
	return method == PollEvents || method == StreamEvents || method == SubscribeEvents || method == UnsubscribeEvents
}

// IsStream reports the requests that last for as long as their client wants to listen.
func IsStream(method string) bool { return method == Listen || method == StreamEvents }

// Extensions returns the names of those that a client declares, in order. It leaves out tasks, which change no list.
func Extensions(capabilities rawjson.Value) []string {
	names := slices.DeleteFunc(capabilities.Get("extensions").Names(), func(name string) bool { return name == TasksExtension })
	slices.Sort(names)
	return names
}

// AppsExtension is the name of MCP Apps, whose tools have views.
const AppsExtension = "io.modelcontextprotocol/ui"
