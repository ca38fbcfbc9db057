package kemtls

import (
	"encoding/json"
	"net"
	"reflect"
	"testing"
	"time"
)

func TestNegotiatedHoldsAllThatTheLibraryReportsUnderEveryOption(t *testing.T) {
	on := true
	near, far := net.Pipe()
	defer near.Close()
	go Server(far, &Config{
		Cert: "server.pem", Key: "server.key", ClientCA: "ca/root.pem", ClientCertOptional: true,
	}).Handshake()
	client := Client(near, &Config{
		CA: "ca/root.pem", ServerName: "localhost", Cache: t.TempDir(), AllowDowngrade: true,
		Groups: []string{"MLKEM1024"}, CipherSuites: []string{"TLS_CHACHA20_POLY1305_SHA256"},
		Passphrase: []byte("unused"), Resumption: &on, KeyLog: t.TempDir() + "/keys",
		MaxMessageSize: 1 << 20, MaxCertificateSize: 1 << 20, MaxChain: 4, HandshakeTimeout: time.Minute,
	})
	if err := client.Handshake(); err != nil {
		t.Fatal(err)
	}
	var reported, kept map[string]any
	encoded, _ := json.Marshal(client.Negotiated())
	json.Unmarshal(encoded, &kept)
	json.Unmarshal([]byte(client.report), &reported)
	if !reflect.DeepEqual(reported, kept) || kept["cipher_suite"] != "TLS_CHACHA20_POLY1305_SHA256" {
		t.Fatalf("the library reports\n%v\nand Go has\n%v", reported, kept)
	}
}
