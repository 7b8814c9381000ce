package api

import "time"

// Messages is the answer to GET /api/messages.
type Messages struct {
	Items []Message `json:"items"`
	// More is set if further messages match.
	More bool `json:"more"`
}

// Message is a message as an operator sees it.
type Message struct {
	ID          string `json:"id"`
	Destination string `json:"destination"`
	// Kind is text, bytes, map, object, stream, blob or empty.
	Kind          string    `json:"kind"`
	Timestamp     time.Time `json:"timestamp,omitzero"`
	Expires       time.Time `json:"expires,omitzero"`
	Persistent    bool      `json:"persistent"`
	Priority      int       `json:"priority"`
	Redeliveries  int       `json:"redeliveries"`
	CorrelationID string    `json:"correlationId,omitempty"`
	ReplyTo       string    `json:"replyTo,omitempty"`
	Type          string    `json:"type,omitempty"`
	Group         string    `json:"group,omitempty"`
	User          string    `json:"user,omitempty"`
	// OriginalDestination is where a dead letter came from.
	OriginalDestination string `json:"originalDestination,omitempty"`
	// Properties has each value as text, as a STOMP client would get it.
	Properties map[string]string `json:"properties"`

	// Body is the text, or base64 of the bytes if Base64 is set. A map has a line for each entry.
	// Size is that of the whole body in bytes; Truncated is set if Body holds less.
	Body      string `json:"body"`
	Base64    bool   `json:"base64,omitzero"`
	Size      int    `json:"size"`
	Truncated bool   `json:"truncated,omitzero"`
	// Damage says why the body cannot be read.
	Damage string `json:"damage,omitempty"`
}

// Selection is a request to delete, move, copy or retry messages that wait in a queue.
// It needs exactly one of IDs, Selector and All.
type Selection struct {
	Destination string `json:"destination"`
	// To is the target of a move or a copy.
	To       string   `json:"to,omitempty"`
	IDs      []string `json:"ids,omitempty"`
	Selector string   `json:"selector,omitempty"`
	All      bool     `json:"all,omitzero"`
	// Limit is the most messages to take; 0 is no limit.
	Limit int `json:"limit,omitzero"`
}

// Send is the request POST /api/messages/send.
type Send struct {
	Destination string `json:"destination"`
	// Body makes a text message or, with Base64, a bytes message.
	Body   string `json:"body"`
	Base64 bool   `json:"base64,omitzero"`
	// Persistent is true and Priority 4 unless they are set.
	Persistent    *bool  `json:"persistent,omitempty"`
	Priority      *int   `json:"priority,omitempty"`
	TTLMillis     int64  `json:"ttlMillis,omitzero"`
	DelayMillis   int64  `json:"delayMillis,omitzero"`
	CorrelationID string `json:"correlationId,omitempty"`
	ReplyTo       string `json:"replyTo,omitempty"`
	Type          string `json:"type,omitempty"`
	Group         string `json:"group,omitempty"`
	// Properties may be strings, booleans and numbers. A whole number becomes a long.
	Properties map[string]any `json:"properties,omitempty"`
}
