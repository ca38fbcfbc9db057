package kemtls

// #include <string.h>
// #include <kemtls.h>
import "C"

import "unsafe"

// NewRequest makes a key of a KEM, such as "MLKEM768-X25519", together with a PKCS#10 request for the
// names that proves possession of it. The request is DER, as ACME takes it. Clear the key after use.
//
// The proof has had no outside review, and this is not FIPS 203 key generation: see docs/requests.md.
func NewRequest(kem string, names ...string) (request, keyPEM []byte, err error) {
	var made *C.kemtls_request
	err = withStrings(append([]string{kem}, names...), func(texts []*C.char) C.int {
		return C.kemtls_request_new(&texts[1], texts[0], &made)
	})
	if err != nil {
		return nil, nil, err
	}
	defer C.kemtls_request_free(made)
	var length C.size_t
	der, key := C.kemtls_request_der(made, &length), C.kemtls_request_key_pem(made)
	request = C.GoBytes(unsafe.Pointer(der), C.int(length))
	return request, C.GoBytes(unsafe.Pointer(key), C.int(C.strlen(key))), nil
}
