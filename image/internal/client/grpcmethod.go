package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kubectl-lab/kubectl-lab/internal/protocol/wire"
	"github.com/kubectl-lab/kubectl-lab/internal/spec/cell"
)

const (
	giveProtoset = "give --protoset a file from protoc --descriptor_set_out=FILE --include_imports"
	// mostFiles bounds the imports that a server can make the client ask for.
	mostFiles = 1000
)

// lookUp finds a method's description, and encodes the request from the JSON of the traffic's body.
func (c *client) lookUp(ctx context.Context, query wire.MethodQuery) (wire.GRPCCall, error) {
	// A proxy need not route the reflection service.
	to, err := newTarget(query.Traffic.Direct(), c.ports, silent)
	if err != nil {
		return wire.GRPCCall{}, err
	}
	service, method := cell.SplitGRPCMethod(to.clients.GRPCMethod)
	set := new(descriptorpb.FileDescriptorSet)
	if query.Descriptors == nil {
		set.File, err = reflectOn(ctx, to, service)
	} else if proto.Unmarshal(query.Descriptors, set) != nil || len(set.File) == 0 {
		err = errors.New("the protoset is not a descriptor set: " + giveProtoset)
	}
	if err != nil {
		return wire.GRPCCall{}, err
	}
	files, err := protodesc.NewFiles(set)
	if err != nil {
		return wire.GRPCCall{}, fmt.Errorf("the descriptors are not complete (%w): %s", err, giveProtoset)
	}
	return encodeCall(files, service, method, to.clients.Body)
}

func encodeCall(files *protoregistry.Files, serviceName, methodName, data string) (wire.GRPCCall, error) {
	found, _ := files.FindDescriptorByName(protoreflect.FullName(serviceName))
	service, is := found.(protoreflect.ServiceDescriptor)
	if !is {
		return wire.GRPCCall{}, fmt.Errorf("the descriptors have no service %s: write its name with its package", serviceName)
	}
	method := service.Methods().ByName(protoreflect.Name(methodName))
	if method == nil {
		var names []string
		for i := range service.Methods().Len() {
			names = append(names, string(service.Methods().Get(i).Name()))
		}
		return wire.GRPCCall{}, fmt.Errorf("%s has no method %s: it has %s", serviceName, methodName, strings.Join(names, ", "))
	}
	input := dynamicpb.NewMessage(method.Input())
	if err := (protojson.UnmarshalOptions{Resolver: dynamicpb.NewTypes(files)}).Unmarshal([]byte(cmp.Or(data, "{}")), input); err != nil {
		problem := err.Error()
		if !strings.Contains(problem, "unknown field") { // the others quote a value
			problem = quoteError(err, &request{body: []byte(data)})
		}
		return wire.GRPCCall{}, fmt.Errorf("--data is not the JSON of a %s: %s", method.Input().FullName(), problem)
	}
	message, err := proto.Marshal(input)
	return wire.GRPCCall{
		Path: "/" + serviceName + "/" + methodName, Message: message,
		ServerStreams: method.IsStreamingServer(), ClientStreams: method.IsStreamingClient(),
	}, err
}

// reflectOn asks a server for the file of a service, and for every import that did not come with it.
func reflectOn(ctx context.Context, to *target, service string) ([]*descriptorpb.FileDescriptorProto, error) {
	l := newGRPCChannel(to)
	if l.unusable != nil {
		return nil, l.unusable
	}
	defer l.close()
	files := map[string]*descriptorpb.FileDescriptorProto{}
	question := &reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service}}
	for range mostFiles {
		answer, err := l.ask(ctx, question)
		if err != nil {
			return nil, err
		}
		encoded := answer.GetFileDescriptorResponse().GetFileDescriptorProto()
		if len(encoded) == 0 {
			return nil, fmt.Errorf("the server's reflection does not know %s: check the name and its package, or %s", cmp.Or(question.GetFileByFilename(), service), giveProtoset)
		}
		for _, data := range encoded {
			file := new(descriptorpb.FileDescriptorProto)
			if proto.Unmarshal(data, file) == nil {
				files[file.GetName()] = file
			}
		}
		missing := missingImport(files)
		if missing == "" {
			break
		}
		question.MessageRequest = &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: missing}
	}
	return slices.Collect(maps.Values(files)), nil
}

func missingImport(files map[string]*descriptorpb.FileDescriptorProto) string {
	for _, file := range files {
		for _, name := range file.GetDependency() {
			if files[name] == nil {
				return name
			}
		}
	}
	return ""
}

// ask puts one question to the reflection service, whose two versions differ only in name.
func (l *grpcLane) ask(ctx context.Context, question *reflection.ServerReflectionRequest) (*reflection.ServerReflectionResponse, error) {
	ctx, cancel := context.WithTimeout(l.callContext(ctx, new(progress)), max(l.to.patience(), defaultPatience))
	defer cancel()
	message, err := proto.Marshal(question)
	if err != nil {
		return nil, err
	}
	for _, version := range []string{"v1", "v1alpha"} {
		var reply []byte
		switch err := l.channel.Invoke(ctx, "/grpc.reflection."+version+".ServerReflection/ServerReflectionInfo", message, &reply); status.Code(err) {
		case codes.OK:
			answer := new(reflection.ServerReflectionResponse)
			return answer, proto.Unmarshal(reply, answer)
		case codes.Unimplemented:
		default:
			return nil, fmt.Errorf("cannot ask the server's reflection (%s): check --port and --tls, or %s", quoteError(err, l.to.request), giveProtoset)
		}
	}
	return nil, errors.New("the server has no reflection: " + giveProtoset)
}
