// Package pop makes ML-KEM, FrodoKEM and hybrid keys together with a proof of possession, and
// checks such proofs.
//
// The construction has had no outside review, and it is not FIPS 203 key generation: the keys have
// no seed, so crypto/mlkem cannot load them. See docs/possession.md.
//
// Build the library first, with `cargo build --release --package kemtls-pop-c`. If it is not in
// that checkout's target/release, name its folder in CGO_LDFLAGS with -L.
package pop

/*
#cgo CFLAGS: -I${SRCDIR}/../../crates/kemtls-pop-c/include
#cgo LDFLAGS: -L${SRCDIR}/../../target/release
#cgo linux LDFLAGS: -l:libkemtls_pop_c.a -lm -ldl -lpthread
#cgo !linux LDFLAGS: -lkemtls_pop_c
#include <kemtls_pop.h>
#include <stdlib.h>
*/
import "C"

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"unsafe"
)

// DefaultParties is the usual balance of time and size. The others are 32, 1024 and 65536.
const DefaultParties = 256

// Error is why a call failed. Compare with errors.Is.
type Error int

// The failures that a caller may want to tell apart.
const (
	ErrBadArgument    Error = C.KEMTLS_POP_BAD_ARGUMENT
	ErrUnknownKEM     Error = C.KEMTLS_POP_UNKNOWN_KEM
	ErrUnknownParties Error = C.KEMTLS_POP_UNKNOWN_PARTIES
	ErrUnknownOID     Error = C.KEMTLS_POP_UNKNOWN_OID
	ErrBadPublicKey   Error = C.KEMTLS_POP_BAD_PUBLIC_KEY
	ErrBadProof       Error = C.KEMTLS_POP_BAD_PROOF
	ErrRefused        Error = C.KEMTLS_POP_REFUSED
)

func (e Error) Error() string {
	return "pop: " + C.GoString(C.kemtls_pop_message(C.int(e)))
}

// Parameters is a KEM and a number of parties. It is safe for concurrent use.
type Parameters struct {
	set     *C.kemtls_pop_parameters
	threads C.uint32_t
}

// Find gives the parameters for a KEM, such as "MLKEM768-X25519".
func Find(kem string, parties int) (p Parameters, err error) {
	name := cString(kem)
	defer C.free(unsafe.Pointer(name))
	if err := result(C.kemtls_pop_find(name, clamp(parties), &p.set)); err != nil {
		return p, fmt.Errorf("%w: %q with %d parties", err, kem, parties)
	}
	return p, nil
}

// FindOID gives the parameters that a request's signature algorithm names, in dotted form.
func FindOID(oid string) (p Parameters, err error) {
	name := cString(oid)
	defer C.free(unsafe.Pointer(name))
	err = result(C.kemtls_pop_find_oid(name, &p.set))
	return p, err
}

// WithThreads limits the threads of one call. 0, the default, is one for each core.
func (p Parameters) WithThreads(threads int) Parameters {
	p.threads = clamp(threads)
	return p
}

// KEM is the KEM's name.
func (p Parameters) KEM() string { return C.GoString(C.kemtls_pop_kem(p.set)) }

// OID is the dotted OID that stands where a request names its signature algorithm.
func (p Parameters) OID() string { return C.GoString(C.kemtls_pop_oid(p.set)) }

// Parties is the number of simulated parties. More give a shorter proof that takes longer.
func (p Parameters) Parties() int { return int(C.kemtls_pop_parties(p.set)) }

// PublicKeyLen is the length of every public key.
func (p Parameters) PublicKeyLen() int { return int(C.kemtls_pop_public_key_len(p.set)) }

// ProofLen is the length of every proof.
func (p Parameters) ProofLen() int { return int(C.kemtls_pop_proof_len(p.set)) }

// Key is a key and its one proof.
type Key struct {
	// Public is the content of a SubjectPublicKeyInfo's BIT STRING.
	Public []byte
	// Private is the content of PKCS#8's privateKey. Clear it after use.
	Private []byte
	Proof   []byte
}

// Format keeps the private key out of whatever fmt and log print.
func (k Key) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "pop.Key{%d public bytes, %d of proof}", len(k.Public), len(k.Proof))
}

// Generate makes a key with its proof. ctx1 is what is known of the request before the key exists.
// ctx2 is called once, with the public key, and gives the rest, usually the finished request.
func (p Parameters) Generate(ctx1 []byte, ctx2 func(public []byte) ([]byte, error)) (*Key, error) {
	if ctx2 == nil {
		return nil, ErrBadArgument
	}
	key := &Key{
		Public:  make([]byte, p.PublicKeyLen()),
		Private: make([]byte, C.kemtls_pop_private_key_len(p.set)),
		Proof:   make([]byte, p.ProofLen()),
	}
	var pending *C.kemtls_pop_pending
	defer func() { C.kemtls_pop_discard(&pending) }()
	err := result(C.kemtls_pop_generate(p.set, data(ctx1), size(ctx1), p.threads,
		data(key.Public), size(key.Public), &pending))
	if err != nil {
		return nil, err
	}
	request, err := ctx2(bytes.Clone(key.Public))
	if err != nil {
		return nil, err
	}
	err = result(C.kemtls_pop_prove(&pending, data(request), size(request),
		data(key.Private), size(key.Private), data(key.Proof), size(key.Proof)))
	if err != nil {
		return nil, err
	}
	return key, nil
}

// Verify gives nil only if whoever fixed ctx1 and ctx2 knew the private key. Its time grows with
// Parties, so a service should hold that to a list of its own first.
func (p Parameters) Verify(public, ctx1, ctx2, proof []byte) error {
	return result(C.kemtls_pop_verify(p.set, data(public), size(public), data(ctx1), size(ctx1),
		data(ctx2), size(ctx2), data(proof), size(proof), p.threads))
}

func result(status C.int) error {
	if status == C.KEMTLS_POP_OK {
		return nil
	}
	return Error(status)
}

// cString keeps a NUL from cutting an unknown name down to a known one.
func cString(text string) *C.char { return C.CString(strings.ReplaceAll(text, "\x00", "?")) }

func clamp(n int) C.uint32_t { return C.uint32_t(min(max(n, 0), math.MaxInt32)) }

func data(b []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(b)) }

func size(b []byte) C.size_t { return C.size_t(len(b)) }
