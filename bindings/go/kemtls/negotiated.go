package kemtls

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
)

// Negotiated is what a handshake agreed, and what it cost. As JSON it has the fields of
// `kemtls connect --report`, and a few more. docs/bindings.md explains them.
type Negotiated struct {
	// Protocol is "kemtls", "kemtls-pdk" or "tls13".
	Protocol   string `json:"protocol"`
	Group      string `json:"group"`
	ServerAuth string `json:"server_auth"`
	// ClientAuth is empty for an anonymous client.
	ClientAuth              Optional `json:"client_auth"`
	CipherSuite             string   `json:"cipher_suite"`
	PQKeyExchange           bool     `json:"pq_key_exchange"`
	PQAuthentication        bool     `json:"pq_authentication"`
	CachedCertificate       bool     `json:"cached_certificate"`
	IssuersOmitted          bool     `json:"issuers_omitted"`
	KeptCertificate         bool     `json:"kept_certificate"`
	KeptCertificateDeclined bool     `json:"kept_certificate_declined"`
	Resumed                 bool     `json:"resumed"`
	HelloRetry              bool     `json:"hello_retry"`
	HandshakeBytesSent      int      `json:"handshake_bytes_sent"`
	HandshakeBytesReceived  int      `json:"handshake_bytes_received"`
	MsToSend                float64  `json:"ms_to_send"`
	MsToAuthenticated       float64  `json:"ms_to_authenticated"`
	ALPN                    Optional `json:"alpn"`
	ServerName              Optional `json:"server_name"`
	StoredKeyDeclined       bool     `json:"stored_key_declined"`
	Downgraded              bool     `json:"downgraded"`
	CacheError              Optional `json:"cache_error"`
}

// Optional is text that is empty, and null as JSON, where it does not apply.
type Optional string

// MarshalJSON gives null for the empty text.
func (o Optional) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// Peer is the other side of a connection. It is all empty for an anonymous client.
type Peer struct {
	// Names are those in its certificate. A pinned server has none.
	Names []string
	// Fingerprint is the SHA-256 of its SubjectPublicKeyInfo, in hexadecimal.
	Fingerprint string
	// Chain is its validated certificates as DER, leaf first. A pinned server has none, and nor has a
	// client that resumed a session.
	Chain [][]byte
}

// Negotiated runs the handshake if that is still to do, and describes it. It is all empty if the
// handshake failed.
func (c *Conn) Negotiated() (negotiated Negotiated) {
	if c.Handshake() == nil {
		// The library wrote this JSON, and a test holds the two lists of fields together.
		json.Unmarshal([]byte(c.report), &negotiated)
	}
	return negotiated
}

// Peer does the same for the other side. Do not change the slices.
func (c *Conn) Peer() Peer {
	if c.Handshake() != nil {
		return Peer{}
	}
	return c.peer
}

// ConnectionState does the same in the terms of crypto/tls, and is what net/http puts in Request.TLS.
// Its certificates lack a PublicKey where crypto/x509 does not know the algorithm, and a chain that
// it cannot parse at all is left out. Its ExportKeyingMaterial must not be called: use the Conn's.
func (c *Conn) ConnectionState() (state tls.ConnectionState) {
	if c.Handshake() != nil {
		return state
	}
	negotiated := c.Negotiated()
	state.Version, state.HandshakeComplete, state.DidResume = tls.VersionTLS13, true, negotiated.Resumed
	state.NegotiatedProtocol, state.ServerName = string(negotiated.ALPN), string(negotiated.ServerName)
	for _, suite := range tls.CipherSuites() {
		if suite.Name == negotiated.CipherSuite {
			state.CipherSuite = suite.ID
		}
	}
	var chain []*x509.Certificate
	for _, der := range c.peer.Chain {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return state
		}
		chain = append(chain, certificate)
	}
	if chain != nil {
		state.PeerCertificates, state.VerifiedChains = chain, [][]*x509.Certificate{chain}
	}
	return state
}

// ExportKeyingMaterial gives bytes that only the two sides know (RFC 8446, section 7.5).
func (c *Conn) ExportKeyingMaterial(label string, context []byte, length int) ([]byte, error) {
	if err := c.Handshake(); err != nil {
		return nil, err
	}
	material := make([]byte, max(length, 0))
	if err := c.engine.export(label, context, material); err != nil {
		return nil, err
	}
	return material, nil
}
