// Package bench loads any broker that speaks RocketMQ's Remoting protocol, and
// measures it.
//
// Open finds the brokers and prepares a Topic, whose methods are the workloads.
// They write raw frames and allocate nothing per message, so that one core is
// enough to saturate a broker. Only a reply of success counts as work done.
package bench
