// Package client sends and consumes messages with Apogee and Apache RocketMQ.
//
// A program makes one [Client] and shares it:
//
//	c, err := client.New("127.0.0.1:9876")
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//
//	receipt, err := c.Send(ctx, client.Message{Topic: "orders", Body: body})
//
// # Sending
//
// [Client.Send] waits for the broker, [Client.SendAsync] calls back, and
// [Client.SendOneWay] asks for no answer. [Client.SendBatch] stores several messages
// together, [Client.SendTransaction] ties one to a local transaction, and
// [Client.Request] waits for a consumer's reply. The fields of [Message] order,
// delay and label it.
//
// # Consuming
//
// [Client.Consume] calls a handler for each message of a group's share, concurrently
// or in order, and retries those that fail. [Client.NewPoller] returns batches on
// request, with Kafka's settings. [Client.NewReader] reads without a group and leaves
// nothing on the broker. Groups may mix this client with stock ones. Between members
// that use it, a queue moves without a message being repeated.
//
// # Failures
//
// The client follows a cluster through restarts and changes of leader by itself.
// A send is retried, with the same id, until its context's deadline. If it fails
// with [ErrInDoubt] the message may have been stored; after any other error it
// has not.
//
// # Watching
//
// [Hooks] run around every send and delivery. [WithTrace] writes RocketMQ's trace
// records with them, and package otelhooks carries OpenTelemetry's context.
package client
