// Package otelhooks carries OpenTelemetry's context from producers to consumers in
// the properties of messages, and records a span for each send and each delivery.
//
//	c, err := client.New(nameServers, client.WithHooks(otelhooks.New()))
//
// A handler's context holds its delivery's span, a child of the send's.
package otelhooks

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/apogeemq/apogee/client"
)

// An Option configures the hooks.
type Option func(*hooks)

// WithTracerProvider replaces OpenTelemetry's global provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(h *hooks) { h.provider = p } }

// WithPropagator replaces the default, which is W3C trace context and baggage.
func WithPropagator(p propagation.TextMapPropagator) Option {
	return func(h *hooks) { h.propagator = p }
}

type hooks struct {
	provider   trace.TracerProvider
	propagator propagation.TextMapPropagator
	tracer     trace.Tracer
}

// New returns hooks for [client.WithHooks].
func New(options ...Option) client.Hooks {
	h := &hooks{
		provider:   otel.GetTracerProvider(),
		propagator: propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}),
	}
	for _, option := range options {
		option(h)
	}
	h.tracer = h.provider.Tracer("github.com/apogeemq/apogee/client/otelhooks")
	return client.Hooks{BeforeSend: h.beforeSend, AfterSend: h.afterSend, BeforeConsume: h.beforeConsume, AfterConsume: h.afterConsume}
}

// spanKey finds our span in a context to which later hooks have added theirs.
type spanKey struct{ *hooks }

// start follows OpenTelemetry's conventions for messaging.
func (h *hooks) start(ctx context.Context, operation string, kind trace.SpanKind, m *client.Message, more ...attribute.KeyValue) context.Context {
	attributes := append([]attribute.KeyValue{
		attribute.String("messaging.system", "rocketmq"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", m.Topic),
		attribute.String("messaging.message.id", m.ID),
		attribute.Int("messaging.message.body.size", len(m.Body)),
	}, more...)
	if m.Tag != "" {
		attributes = append(attributes, attribute.String("messaging.rocketmq.message.tag", m.Tag))
	}
	if len(m.Keys) > 0 {
		attributes = append(attributes, attribute.StringSlice("messaging.rocketmq.message.keys", m.Keys))
	}
	if m.OrderingKey != "" {
		attributes = append(attributes, attribute.String("messaging.rocketmq.message.group", m.OrderingKey))
	}
	ctx, span := h.tracer.Start(ctx, operation+" "+m.Topic, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return context.WithValue(ctx, spanKey{h}, span)
}

func (h *hooks) end(ctx context.Context, err error) {
	span, started := ctx.Value(spanKey{h}).(trace.Span)
	if !started {
		return
	}
	if err != nil {
		span.RecordError(err)
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

func (h *hooks) beforeSend(ctx context.Context, m *client.Message) context.Context {
	ctx = h.start(ctx, "send", trace.SpanKindProducer, m)
	h.propagator.Inject(ctx, propagation.MapCarrier(m.Properties))
	return ctx
}

func (h *hooks) afterSend(ctx context.Context, e client.SendEvent) { h.end(ctx, e.Err) }

func (h *hooks) beforeConsume(ctx context.Context, group string, d *client.Delivery) context.Context {
	m := d.Message()
	m.ID = d.ID
	ctx = h.propagator.Extract(ctx, propagation.MapCarrier(m.Properties))
	return h.start(ctx, "process", trace.SpanKindConsumer, &m, attribute.String("messaging.consumer.group.name", group))
}

func (h *hooks) afterConsume(ctx context.Context, e client.ConsumeEvent) { h.end(ctx, e.Err) }
