package kemtlsgrpc_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	pb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"kemtls"
	"kemtls/internal/testfiles"
	"kemtls/kemtlsgrpc"
)

func TestMain(m *testing.M) { testfiles.Main(m) }

func TestCallsAndStreamsPassAndTheServerKnowsItsClient(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	callers := make(chan kemtlsgrpc.AuthInfo, 1)
	note := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		caller, _ := peer.FromContext(ctx)
		callers <- caller.AuthInfo.(kemtlsgrpc.AuthInfo)
		return next(ctx, request)
	}
	ofServer := &kemtls.Config{Cert: "server.pem", Key: "server.key", ClientCA: "ca/root.pem"}
	server := grpc.NewServer(grpc.Creds(kemtlsgrpc.NewCredentials(ofServer)), grpc.UnaryInterceptor(note))
	pb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener)
	defer server.Stop()

	ofClient := &kemtls.Config{CA: "ca/root.pem", Cert: "client.pem", Key: "client.key"}
	dial := func(authority string) pb.HealthClient {
		conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithAuthority(authority), grpc.WithNoProxy(),
			grpc.WithTransportCredentials(kemtlsgrpc.NewCredentials(ofClient)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return pb.NewHealthClient(conn)
	}
	client, request := dial("localhost:443"), &pb.HealthCheckRequest{}
	if _, err := client.Check(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	if caller := <-callers; caller.Negotiated.Protocol != "kemtls" || caller.Peer.Names[0] != "client.test" {
		t.Fatalf("%+v", caller.Negotiated)
	}
	stream, err := client.Watch(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	if update, err := stream.Recv(); update.GetStatus() != pb.HealthCheckResponse_SERVING {
		t.Fatal(update, err)
	}
	if _, err := dial("wrong.test").Check(t.Context(), request); !strings.Contains(fmt.Sprint(err), "certificate was refused") {
		t.Fatal(err)
	}
}
