package lines

var routingKinds = []Line{&Pool{}, &Keys{}}

// Pool is the pods of one Service, as a client that picks pods for itself now
// knows them: from a change to their endpoints, or from an answer of DNS.
type Pool struct {
	Rules
	Namespace string `json:"ns"`
	Service   string `json:"svc"`
}

// Keys is a count, at the end of a run, of the keys that the cache had at its start.
type Keys struct {
	Head
	Total int `json:"total"`
	// Lost counts the keys that none of the pods to which they are routed has.
	Lost int `json:"lost"`
	// Held counts, by pod, the keys that are routed to it and that it has.
	Held map[string]int `json:"held"`
}

// CacheResult is what a memcached request did.
type CacheResult string

// The results of a memcached request that succeeded. A miss is no failure.
const (
	CacheHit     CacheResult = "hit"
	CacheMiss    CacheResult = "miss"
	CacheStored  CacheResult = "stored"
	CacheDeleted CacheResult = "deleted"
)

// Kind implements Line.
func (*Pool) Kind() string { return "pool" }

// Kind implements Line.
func (*Keys) Kind() string { return "keys" }
