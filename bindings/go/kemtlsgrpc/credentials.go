// Package kemtlsgrpc carries gRPC over kemtls. It is a module of its own, so that other users of
// kemtls do not depend on gRPC.
//
//	server := grpc.NewServer(grpc.Creds(kemtlsgrpc.NewCredentials(config)))
//	client, err := grpc.NewClient(address, grpc.WithTransportCredentials(kemtlsgrpc.NewCredentials(config)))
package kemtlsgrpc

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"

	"kemtls"
)

// AuthInfo is the AuthInfo of a call's peer.Peer.
type AuthInfo struct {
	credentials.TLSInfo
	Negotiated kemtls.Negotiated
	Peer       kemtls.Peer
}

// NewCredentials stands where credentials.NewTLS would, on a client or a server. It offers "h2" alone
// by ALPN. The files are read at the first connection; config.LoadServer checks a server's earlier.
func NewCredentials(config *kemtls.Config) credentials.TransportCredentials {
	config = config.Clone()
	config.ALPN = []string{"h2"}
	return &transportCredentials{config}
}

type transportCredentials struct{ config *kemtls.Config }

func (c *transportCredentials) ClientHandshake(
	ctx context.Context, authority string, transport net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	host, _, err := net.SplitHostPort(authority)
	if err != nil {
		host = authority
	}
	return handshake(ctx, kemtls.ClientFor(transport, host, c.config))
}

func (c *transportCredentials) ServerHandshake(transport net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return handshake(context.Background(), kemtls.Server(transport, c.config))
}

func (c *transportCredentials) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

// Clone shares the configuration, which never changes, and so its caches.
func (c *transportCredentials) Clone() credentials.TransportCredentials {
	return &transportCredentials{c.config}
}

func (c *transportCredentials) OverrideServerName(name string) error {
	c.config = c.config.Clone()
	c.config.ServerName = name
	return nil
}

func handshake(ctx context.Context, conn *kemtls.Conn) (net.Conn, credentials.AuthInfo, error) {
	err := conn.HandshakeContext(ctx)
	info := AuthInfo{Negotiated: conn.Negotiated(), Peer: conn.Peer()}
	if err == nil && info.Negotiated.ALPN != "h2" {
		err = &kemtls.Error{Cause: kemtls.ErrIncompatible, Message: "the peer did not agree on h2 by ALPN"}
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	info.State, info.SecurityLevel = conn.ConnectionState(), credentials.PrivacyAndIntegrity
	return conn, info, nil
}
