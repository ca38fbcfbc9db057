package pop_test

import (
	"bytes"
	"crypto/ecdh"
	"crypto/mlkem"
	"errors"
	"fmt"
	"testing"

	"kemtls/pop"
)

var name = []byte("example.com")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func request(public []byte) ([]byte, error) { return append(bytes.Clone(name), public...), nil }

func Example() {
	parameters := must(pop.Find("MLKEM768-X25519", pop.DefaultParties))
	key := must(parameters.Generate(name, request))

	// The CA has the request, its OID and the proof.
	named := must(pop.FindOID(parameters.OID()))
	fmt.Println(named.KEM(), named.Parties(), len(key.Proof))
	fmt.Println(named.Verify(key.Public, name, must(request(key.Public)), key.Proof))
	// Output:
	// MLKEM768-X25519 256 79137
	// <nil>
}

func TestTheStandardLibraryTakesBothHalvesOfAHybridKey(t *testing.T) {
	key := must(must(pop.Find("MLKEM768-X25519", 32)).Generate(name, request))
	must(mlkem.NewEncapsulationKey768(key.Public[:1184]))
	curve := must(ecdh.X25519().NewPrivateKey(key.Private[2400:]))
	if !bytes.Equal(curve.PublicKey().Bytes(), key.Public[1184:]) {
		t.Error("the scalar does not give the point")
	}
}

func TestEachFailureHasItsError(t *testing.T) {
	p := must(pop.Find("ML-KEM-512", 32))
	key := must(p.Generate(nil, func([]byte) ([]byte, error) { return nil, nil }))
	own := errors.New("the caller's own")
	second := func(_ any, err error) error { return err }
	for i, c := range []struct{ got, want error }{
		{p.Verify(key.Public, nil, []byte{}, key.Proof), nil},
		{p.Verify(key.Public, name, nil, key.Proof), pop.ErrRefused},
		{p.Verify(key.Public, nil, name, key.Proof), pop.ErrRefused},
		{p.Verify(key.Public, nil, nil, key.Proof[1:]), pop.ErrBadProof},
		{p.Verify(nil, nil, nil, key.Proof), pop.ErrBadPublicKey},
		{pop.Parameters{}.Verify(nil, nil, nil, nil), pop.ErrBadArgument},
		{second(pop.Parameters{}.Generate(name, request)), pop.ErrBadArgument},
		{second(p.Generate(name, nil)), pop.ErrBadArgument},
		{second(p.Generate(name, func([]byte) ([]byte, error) { return nil, own })), own},
		{second(pop.Find("ML-KEM-512\x00", 32)), pop.ErrUnknownKEM},
		{second(pop.Find("ML-KEM-512", -32)), pop.ErrUnknownParties},
		{second(pop.FindOID("1.2.3")), pop.ErrUnknownOID},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestGoroutinesShareParameters(t *testing.T) {
	p, results := must(pop.Find("ML-KEM-512", 32)), make(chan error)
	for threads := range 8 {
		go func() {
			key := must(p.WithThreads(threads).Generate(name, request))
			results <- p.Verify(key.Public, name, must(request(key.Public)), key.Proof)
		}()
	}
	for range 8 {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
}

func TestAPrintedKeyShowsNoSecret(t *testing.T) {
	key := pop.Key{Public: []byte{1}, Private: []byte("secret"), Proof: []byte{2, 3}}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x"} {
		for _, value := range []any{key, &key} {
			if got := fmt.Sprintf(verb, value); got != "pop.Key{1 public bytes, 2 of proof}" {
				t.Errorf("%s gives %s", verb, got)
			}
		}
	}
}
