package remoting

import "github.com/apogeemq/apogee/internal/wire"

var accountOperations = map[wire.Code]operation{}
