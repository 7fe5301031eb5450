package wire

import "github.com/kubectl-lab/kubectl-lab/internal/spec/cell"

// How the built-in server is set up, heard and harmed.
const (
	// ServerEnv is the environment variable that holds a ServerConfig as JSON.
	ServerEnv = "LAB_SERVER"
	// PodEnv and NodeEnv tell any labd where it runs.
	PodEnv  = "LAB_POD"
	NodeEnv = "LAB_NODE"
	// PodHeader is the header in which the built-in server names its pod.
	PodHeader = "X-Pod"
	// RelaySocket is the agent's datagram socket. The server sends it each line, so
	// that the last ones outlive the pod. The agent numbers them as its own.
	RelaySocket = NodeDir + "/lines.sock"
	// SeamSocket is the server's stream socket, which the agent reaches through
	// /proc/PID/root. The agent writes a Seam and a newline, and the server answers
	// "ok" and a newline once it is in force. It lasts until the connection closes.
	SeamSocket = "/tmp/seam.sock"
)

// ServerConfig configures the built-in server.
type ServerConfig struct {
	Server   cell.Server   `json:"server"`
	Protocol cell.Protocol `json:"protocol"`
	// RedisAddress is the ip:port of the dependency, if there is one.
	RedisAddress string `json:"redisAddress,omitempty"`
	// Consumes opens cell.LoadPort.
	Consumes bool `json:"consumes,omitempty"`
}

// Seam is a way in which the built-in server can be made to misbehave.
type Seam string

// The seams.
const (
	SeamStall       Seam = "stall"        // nothing moves, and the kernel still accepts
	SeamCannotServe Seam = "cannot-serve" // a readiness check fails, and so does every request
	SeamFalseAlarm  Seam = "false-alarm"  // a readiness check fails, and the route works
	SeamLiveness    Seam = "liveness"     // a liveness check fails
)
