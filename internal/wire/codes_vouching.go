package wire

// Apogee's own requests, by which a separate name server has brokers check its clients.
const (
	// OfferVouching is a broker's. From then on its connection carries Vouch the other way.
	OfferVouching Code = 32600
	Vouch         Code = 32601
)
