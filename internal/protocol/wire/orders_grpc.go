package wire

// LookUp has a client find the gRPC method that its traffic names, and encode the request.
var LookUp = Method[MethodQuery, GRPCCall]{"look-up"}

// MethodQuery asks for the method of Traffic. With no Descriptors, the server's reflection describes it.
type MethodQuery struct {
	Traffic Traffic `json:"traffic"`
	// Descriptors is an encoded FileDescriptorSet.
	Descriptors []byte `json:"descriptors,omitempty"`
}

// GRPCCall is a method with its request, ready to send.
type GRPCCall struct {
	Path    string `json:"path"`
	Message []byte `json:"message,omitempty"`
	// ServerStreams makes the call a stream. With ClientStreams, its sending side stays open.
	ServerStreams bool `json:"serverStreams,omitempty"`
	ClientStreams bool `json:"clientStreams,omitempty"`
}
