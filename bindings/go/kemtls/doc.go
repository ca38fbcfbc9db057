// Package kemtls gives post-quantum TLS 1.3 and KEMTLS as a [net.Conn] and a [net.Listener], in the
// shape of crypto/tls.
//
//	conn, err := kemtls.Dial("tcp", "localhost:4433", &kemtls.Config{CA: "ca/root.pem"})
//	listener, err := kemtls.Listen("tcp", ":4433", &kemtls.Config{Cert: "server.pem", Key: "server.key"})
//
// The protocol runs in the C library, which cgo finds through pkg-config and links statically. All
// waiting is done in Go. docs/go.md says how to install both.
//
// KEMTLS is a draft, and this code has not been audited.
package kemtls
