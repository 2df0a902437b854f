package otelhooks_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/otelhooks"
)

func TestAHandlerContinuesTheSendersTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			if t.Helper(); err != nil {
				t.Fatal(err)
			}
		}
		broker, spans := apogeetest.StartInMemory(t), tracetest.NewSpanRecorder()
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))
		c, err := client.New(broker.NameServer(), client.WithDialer(broker.Dial), client.WithHooks(otelhooks.New(otelhooks.WithTracerProvider(provider))))
		must(err)
		defer c.Close()

		bag, err := baggage.Parse("tenant=7")
		must(err)
		ctx, root := provider.Tracer("test").Start(baggage.ContextWithBaggage(t.Context(), bag), "checkout")
		_, err = c.Send(ctx, client.Message{Topic: "orders", Body: []byte("x")})
		must(err)

		handled := make(chan context.Context, 1)
		_, err = c.Consume(t.Context(), client.ConsumerConfig{Group: "billing", Subscriptions: []client.Subscription{{Topic: "orders"}}, Start: client.FromStart()},
			func(ctx context.Context, _ *client.Delivery) error {
				handled <- trace.ContextWithSpan(baggage.ContextWithBaggage(t.Context(), baggage.FromContext(ctx)), trace.SpanFromContext(ctx))
				return errors.New("no stock")
			})
		must(err)
		ctx = <-handled
		time.Sleep(time.Second)

		ended := spans.Ended()
		if len(ended) != 2 {
			t.Fatalf("%d spans ended, want 2", len(ended))
		}
		send, process := ended[0], ended[1]
		if send.Name() != "send orders" || send.SpanKind() != trace.SpanKindProducer || send.Parent().SpanID() != root.SpanContext().SpanID() {
			t.Errorf("the send's span is %+v", send)
		}
		if process.Name() != "process orders" || process.Parent().SpanID() != send.SpanContext().SpanID() || process.Status().Code != codes.Error {
			t.Errorf("the delivery's span is %+v", process)
		}
		if !trace.SpanContextFromContext(ctx).Equal(process.SpanContext()) || baggage.FromContext(ctx).Member("tenant").Value() != "7" {
			t.Error("the handler's context lacks the span or the baggage")
		}
	})
}
