package wire

// The orders by which a memcached client looks after the keys. Their requests are not recorded.
var (
	// Fill stores every key on its owners, and takes it off every other pod.
	Fill = Method[None, None]{"fill"}
	// CountKeys looks for every key on its owners, and emits a lines.Keys.
	CountKeys = Method[None, None]{"count-keys"}
	// Clear takes all the keys of the traffic off every pod.
	Clear = Method[None, None]{"clear"}
)
