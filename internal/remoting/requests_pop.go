package remoting

import "github.com/apogeemq/apogee/internal/wire"

var popOperations = map[wire.Code]operation{}

// popState is what a session keeps for per-message consumers.
type popState struct{}
