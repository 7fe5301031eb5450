package cell

// Server configures the built-in server and its pods.
type Server struct {
	Replicas  int      `json:"replicas"`
	Grace     Duration `json:"grace"`
	PreStop   Duration `json:"preStop"`
	Readiness Probe    `json:"readinessProbe"`
	Liveness  Probe    `json:"livenessProbe"`
	Startup   *Probe   `json:"startupProbe,omitempty"`
	Shutdown  Shutdown `json:"shutdown"`
	Health    Health   `json:"health"`
	// LameDuck makes a server that is not ready ask clients to reconnect.
	LameDuck bool `json:"lameDuck"`
	// IdleTimeout closes a kept HTTP/1.1 connection that has been silent for this long.
	IdleTimeout Duration `json:"idleTimeout"`
	Redis       *Redis   `json:"redis,omitempty"`
	// Controller is one of Controllers, or empty for the first.
	Controller string `json:"controller,omitempty"`
	// MinReady is the controller's minReadySeconds.
	MinReady Duration `json:"minReady,omitempty"`
}

// Probe is a kubelet probe.
type Probe struct {
	Period    Duration `json:"period"`
	Threshold int      `json:"threshold"`
	Timeout   Duration `json:"timeout"`
}

// Shutdown is what the server does at SIGTERM.
type Shutdown struct {
	// Hold is how long it fails readiness and still listens.
	Hold Duration `json:"hold"`
	// Drain is the most that requests in flight get once the listener has closed.
	Drain Duration `json:"drain"`
}

// Health is how the server turns its own checks into answers to probes.
type Health struct {
	// Checks run every Interval, give or take the share Jitter, and get Timeout each.
	Interval Duration `json:"interval"`
	Jitter   float64  `json:"jitter"`
	Timeout  Duration `json:"timeout"`
	// UnreadyAfter failures in a row trip the readiness latch, and ReadyAfter passes clear it.
	UnreadyAfter int `json:"unreadyAfter"`
	ReadyAfter   int `json:"readyAfter"`
	// DeadAfter is the length of unbroken failure that trips the liveness latch.
	// With zero, the first failure does.
	DeadAfter Duration `json:"deadAfter"`
	// The couplings between the two latches.
	DeadImpliesUnready bool `json:"deadImpliesUnready"`
	UnreadyImpliesDead bool `json:"unreadyImpliesDead"`
	// SharedGate keeps the dependency out of the kubelet's probe. Requests still get 503.
	SharedGate bool `json:"sharedGate"`
	// Watchdog fails a liveness check when a tick of one second is this late. Zero turns it off.
	Watchdog Duration `json:"watchdog"`
}

// Redis is the server's optional dependency: one GET for each request.
type Redis struct {
	// Image is empty for the default, which KUBECTL_LAB_REDIS_IMAGE overrides.
	Image string `json:"image,omitempty"`
	// Gates makes readiness depend on Redis.
	Gates bool `json:"gates"`
	// Timeout bounds each command.
	Timeout Duration `json:"timeout"`
}

// The built-in server's ports, and the name of its Deployment, Service and container.
const (
	ServerName  = "lab"
	ServicePort = 80
	ServerPort  = 8080
	ProbePort   = 9000
	LoadPort    = 9100
)

// DefaultServer returns the built-in server as it is with no settings.
func DefaultServer() Server {
	return Server{
		Replicas:  2,
		Grace:     30 * Second,
		Readiness: Probe{Period: 2 * Second, Threshold: 3, Timeout: Second},
		Liveness:  Probe{Period: 10 * Second, Threshold: 3, Timeout: Second},
		Shutdown:  Shutdown{Hold: 2 * Second, Drain: 15 * Second},
		Health: Health{
			Interval: 5 * Second, Jitter: 0.2, Timeout: 4 * Second,
			UnreadyAfter: 3, ReadyAfter: 1, DeadAfter: 45 * Second,
			DeadImpliesUnready: true, Watchdog: 2 * Second,
		},
		LameDuck:    true,
		IdleTimeout: 6 * Second,
	}
}

// DefaultRedis returns the dependency as it is with no settings.
func DefaultRedis() Redis { return Redis{Gates: true, Timeout: 2 * Second} }
