package kemtls

// #include <kemtls.h>
import "C"

import (
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// Config is the settings of a client or a server, with the caches and tickets that its connections
// share. So make one, and use it for them all. A nil Config has the defaults.
//
// Its files are read at its first use, after which it must not be changed or copied. A field that
// ends in PEM holds what the file would. Setting a field of the other side's is an error.
type Config struct {
	// CA is a client's file of roots. The default is the system's, unless ServerKey is set.
	CA    string
	CAPEM []byte
	// ServerName is the name that the server's certificate must have. Dial takes its address's host
	// by default.
	ServerName string
	// ServerKey is the file of the public key that a client pins, or of a certificate that holds it.
	ServerKey    string
	ServerKeyPEM []byte
	// Cache is the folder in which a client keeps validated chains, so that its next connection to a
	// name is PDK. CacheInMemory does that without a folder.
	Cache         string
	CacheInMemory bool
	// AllowDowngrade lets a server that is known to be post-quantum choose something classical.
	AllowDowngrade bool

	// ClientCA is the file of roots under which a server demands a client's certificate.
	ClientCA    string
	ClientCAPEM []byte
	// ClientCertOptional also serves clients that have none.
	ClientCertOptional bool

	// Cert and Key are the files of our chain and its key. Without Key, Cert holds both.
	Cert, Key string
	// Certificates are more chains. Each peer gets the best that it can use.
	Certificates []Certificate
	// Passphrase opens encrypted keys.
	Passphrase []byte
	// CRL is the files of revocation lists for the peer's chain.
	CRL    []string
	CRLPEM []byte
	// Require is what every handshake must meet: "pq-kex", "pq-auth" and "kemtls".
	Require []string
	// ALPN, Groups and CipherSuites are names, preferred first.
	ALPN, Groups, CipherSuites []string
	// Resumption is on by default, except for a server with ClientCA: a ticket holds no chain.
	Resumption *bool
	// KeyLog is a file to which traffic secrets are appended. Whoever reads it can decrypt.
	KeyLog string
	// The limits on the peer's messages and its chain. 0 is the library's default.
	MaxMessageSize, MaxCertificateSize, MaxChain int
	// HandshakeTimeout limits a handshake. 0 is 10 seconds.
	HandshakeTimeout time.Duration

	mutex          sync.Mutex
	client, server *loaded
}

// Certificate is a chain and its key, each as a file or as PEM. Without a key, the chain holds it.
type Certificate struct {
	Cert, Key       string
	CertPEM, KeyPEM []byte
}

// String keeps the key out of logs.
func (c Certificate) String() string { return "kemtls.Certificate(" + c.Cert + ")" }

// GoString does the same for %#v.
func (c Certificate) GoString() string { return c.String() }

// String keeps the passphrase out of logs.
func (c *Config) String() string { return "kemtls.Config" }

// GoString does the same for %#v.
func (c *Config) GoString() string { return c.String() }

// Clone gives the same settings, to be changed before use. It reads its files anew, and shares the
// slices but no cache in memory.
func (c *Config) Clone() *Config {
	c = c.orDefault()
	return &Config{
		CA: c.CA, CAPEM: c.CAPEM, ServerName: c.ServerName,
		ServerKey: c.ServerKey, ServerKeyPEM: c.ServerKeyPEM,
		Cache: c.Cache, CacheInMemory: c.CacheInMemory, AllowDowngrade: c.AllowDowngrade,
		ClientCA: c.ClientCA, ClientCAPEM: c.ClientCAPEM, ClientCertOptional: c.ClientCertOptional,
		Cert: c.Cert, Key: c.Key, Certificates: c.Certificates, Passphrase: c.Passphrase,
		CRL: c.CRL, CRLPEM: c.CRLPEM, Require: c.Require,
		ALPN: c.ALPN, Groups: c.Groups, CipherSuites: c.CipherSuites,
		Resumption: c.Resumption, KeyLog: c.KeyLog, HandshakeTimeout: c.HandshakeTimeout,
		MaxMessageSize: c.MaxMessageSize, MaxCertificateSize: c.MaxCertificateSize, MaxChain: c.MaxChain,
	}
}

// LoadServer reads a server's files at once, as [Listen] does, so that a mistake shows before any
// client comes.
func (c *Config) LoadServer() error {
	_, err := c.load(false)
	return err
}

var defaultConfig Config

func (c *Config) orDefault() *Config {
	if c == nil {
		return &defaultConfig
	}
	return c
}

// loaded is the library's configuration for one side.
type loaded struct {
	config           *C.kemtls_config
	handshakeTimeout time.Duration
}

// load remembers no failure, since a missing file may yet be written.
func (c *Config) load(isClient bool) (*loaded, error) {
	c = c.orDefault()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	side := &c.server
	if isClient {
		side = &c.client
	}
	if *side != nil {
		return *side, nil
	}
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	var config *C.kemtls_config
	err = withStrings(options, func(array []*C.char) C.int {
		if isClient {
			return C.kemtls_client_config(&array[0], &config)
		}
		return C.kemtls_server_config(&array[0], &config)
	})
	if err != nil {
		return nil, err
	}
	var limit C.uint64_t
	C.kemtls_config_handshake_timeout(config, &limit)
	*side = &loaded{config, time.Duration(limit) * time.Millisecond}
	runtime.AddCleanup(*side, func(config *C.kemtls_config) { C.kemtls_config_free(config) }, config)
	return *side, nil
}

// options gives the fields that are set, as the library's names and values in turn.
func (c *Config) options() ([]string, error) {
	if c.ServerKey != "" && len(c.ServerKeyPEM) > 0 {
		return nil, &Error{Cause: ErrConfig, Message: "give ServerKey or ServerKeyPEM, not both"}
	}
	var o options
	o.source("ca", c.CA, c.CAPEM)
	o.source("server_key", c.ServerKey, c.ServerKeyPEM)
	o.source("client_ca", c.ClientCA, c.ClientCAPEM)
	for _, pair := range append([]Certificate{{Cert: c.Cert, Key: c.Key}}, c.Certificates...) {
		if pair.Key == "" && pair.KeyPEM == nil {
			pair.Key, pair.KeyPEM = pair.Cert, pair.CertPEM
		}
		o.source("cert", pair.Cert, pair.CertPEM)
		o.source("key", pair.Key, pair.KeyPEM)
	}
	o.secret("passphrase", c.Passphrase)
	for _, path := range c.CRL {
		o = append(o, "crl", path)
	}
	o.secret("crl_pem", c.CRLPEM)
	o.text("cache", c.Cache)
	o.text("key_log", c.KeyLog)
	o.flag("cache_in_memory", c.CacheInMemory)
	o.flag("allow_downgrade", c.AllowDowngrade)
	o.flag("client_cert_optional", c.ClientCertOptional)
	if c.Resumption != nil {
		o.text("resumption", strconv.FormatBool(*c.Resumption))
	}
	o.number("max_message_size", int64(c.MaxMessageSize))
	o.number("max_certificate_size", int64(c.MaxCertificateSize))
	o.number("max_chain", int64(c.MaxChain))
	if limit := c.HandshakeTimeout; limit != 0 {
		o.text("handshake_timeout_ms", strconv.FormatInt(limit.Milliseconds(), 10))
	}
	lists := map[string][]string{
		"require": c.Require, "alpn": c.ALPN, "groups": c.Groups, "cipher_suites": c.CipherSuites,
	}
	for name, list := range lists {
		for _, entry := range list {
			if strings.Contains(entry, ",") {
				return nil, &Error{Cause: ErrConfig, Message: name + ": " + strconv.Quote(entry) + " holds a comma"}
			}
			o = append(o, name, entry)
		}
	}
	return o, nil
}

type options []string

func (o *options) text(name, value string) {
	if value != "" {
		*o = append(*o, name, value)
	}
}

// secret makes no copy that could not be wiped. It passes an empty slice on to be refused: an empty
// file of clients' roots must not let every client in.
func (o *options) secret(name string, value []byte) {
	if value != nil {
		*o = append(*o, name, unsafe.String(unsafe.SliceData(value), len(value)))
	}
}

func (o *options) source(name, path string, pem []byte) {
	o.text(name, path)
	o.secret(name+"_pem", pem)
}

func (o *options) flag(name string, isOn bool) {
	if isOn {
		o.text(name, "true")
	}
}

func (o *options) number(name string, value int64) {
	if value != 0 {
		o.text(name, strconv.FormatInt(value, 10))
	}
}
