package store

import "github.com/apogeemq/apogee/internal/state"

// The rows of Kafka groups share a letter, and a tag after it tells them apart.
// Package coordinator gives them their values.
const kafkaLetter = 'z'

// KafkaGroupKey is the key of a group's generation and state.
func KafkaGroupKey(group string) state.Key { return state.Key{kafkaLetter, 'g'}.Text(group) }

// KafkaMembers starts the keys of all members. The group and the member's id follow.
func KafkaMembers() state.Key { return state.Key{kafkaLetter, 'm'} }

// CommitNotesOf starts the keys of what a group's clients have stored beside its
// Offsets. The topic's id and the queue follow.
func CommitNotesOf(group string) state.Key { return state.Key{kafkaLetter, 'c'}.Text(group) }

// KafkaTable returns the table for one of these kinds of row.
func KafkaTable[V any]() Table[V] { return kafkaLetter }
