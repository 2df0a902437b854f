package grpcapi

import (
	"context"

	"google.golang.org/grpc/metadata"
)

const (
	headerClientID      = "x-mq-client-id"
	headerLanguage      = "x-mq-language"
	headerVersion       = "x-mq-client-version"
	headerNamespace     = "x-mq-namespace"
	headerDate          = "x-mq-date-time"
	headerAuthorization = "authorization"

	// headerPassedOn keeps groups that disagree on a layout from passing a call in circles.
	headerPassedOn = "x-apogee-passed-on"
)

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[0]
	}
	return ""
}
