package cell

import "regexp"

var grpcMethodPattern = regexp.MustCompile(`^/?(\w+(?:\.\w+)*)[./](\w+)$`)

// SplitGRPCMethod reads package.Service/Method. The service is empty if the text is not of that form.
func SplitGRPCMethod(text string) (service, method string) {
	if match := grpcMethodPattern.FindStringSubmatch(text); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

func (s Spec) validateStreams(f field) {
	c := s.Clients
	switch service, _ := SplitGRPCMethod(c.GRPCMethod); {
	case c.Protocol.IsStream() && s.Workload == nil:
		f.at("protocol").wrong("the built-in server does not speak %s: name your own workload", c.Protocol)
	case c.GRPCMethod == "":
		if c.Protoset != "" {
			f.at("protoset").wrong("it describes a gRPC method: name one")
		}
	case service == "":
		f.at("grpcMethod").wrong("%q is not a method such as shop.v1.Cart/Watch", c.GRPCMethod)
	case c.Protocol != GRPC || s.Workload == nil:
		f.at("grpcMethod").wrong("it needs the protocol grpc, and your own workload")
	case c.Path != "/":
		f.at("path").wrong("the gRPC method is the path: leave this out")
	}
}
