//go:build java

package grpc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// facts returns what each field, enum value and method is on the wire, by its name within the package.
func facts(files ...*descriptorpb.FileDescriptorProto) map[string]string {
	all := map[string]string{}
	for _, file := range files {
		local := func(name string) string { return strings.TrimPrefix(name, "."+file.GetPackage()+".") }
		var addMessages func(prefix string, messages []*descriptorpb.DescriptorProto)
		addMessages = func(prefix string, messages []*descriptorpb.DescriptorProto) {
			for _, m := range messages {
				for _, f := range m.Field {
					oneof := ""
					if f.OneofIndex != nil {
						oneof = m.OneofDecl[f.GetOneofIndex()].GetName()
					}
					all[prefix+m.GetName()+"."+f.GetName()] = fmt.Sprintln(f.GetNumber(), f.GetLabel(), f.GetType(), local(f.GetTypeName()), f.GetProto3Optional(), oneof)
				}
				addMessages(prefix+m.GetName()+".", m.NestedType)
			}
		}
		addMessages("", file.MessageType)
		for _, e := range file.EnumType {
			for _, v := range e.Value {
				all[e.GetName()+"."+v.GetName()] = fmt.Sprint(v.GetNumber())
			}
		}
		for _, s := range file.Service {
			for _, m := range s.Method {
				all[s.GetName()+"/"+m.GetName()] = fmt.Sprintln(local(m.GetInputType()), m.GetClientStreaming(), local(m.GetOutputType()), m.GetServerStreaming())
			}
		}
	}
	return all
}

func schemaIsApaches(t *testing.T, d *harness.Driver) {
	require.NoError(t, d.Call("Driver.Schema", driver.Config{Name: "schema"}, new(any)))
	var encoded [][]byte
	require.NoError(t, d.Call("schema.Files", nil, &encoded))
	var files []*descriptorpb.FileDescriptorProto
	for _, data := range encoded {
		file := new(descriptorpb.FileDescriptorProto)
		require.NoError(t, proto.Unmarshal(data, file))
		files = append(files, file)
	}

	official := facts(files...)
	ours := facts(protodesc.ToFileDescriptorProto(pb.File_apogee_types_proto), protodesc.ToFileDescriptorProto(pb.File_apogee_service_proto))
	require.Greater(t, len(ours), 200)
	for name, fact := range ours {
		assert.Equal(t, official[name], fact, name)
	}
	service := files[1].Service[0]
	assert.Equal(t, pb.ServiceName, files[1].GetPackage()+"."+service.GetName())
	// One encoding of a refusal serves all calls, the unsupported ones too.
	for _, m := range service.Method {
		reply := m.GetOutputType()[strings.LastIndexByte(m.GetOutputType(), '.')+1:]
		assert.Regexp(t, `^1 LABEL_OPTIONAL TYPE_MESSAGE Status `, official[reply+".status"], reply)
	}
}
