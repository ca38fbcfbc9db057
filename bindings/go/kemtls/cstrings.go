package kemtls

// #include <kemtls.h>
import "C"

import (
	"runtime"
	"strings"
	"unsafe"
)

// withStrings lends the texts to C, as an array that ends with nil, and wipes the copies afterwards.
func withStrings(texts []string, use func(array []*C.char) C.int) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	array := make([]*C.char, len(texts)+1)
	for i, text := range texts {
		// C would take "good.example\x00.evil.example" for its first part.
		if strings.ContainsRune(text, 0) {
			return &Error{Cause: ErrInvalidArgument, Message: "a name, a path or PEM holds a NUL byte"}
		}
		copied := make([]byte, len(text)+1)
		copy(copied, text)
		defer clear(copied)
		pinner.Pin(&copied[0])
		array[i] = (*C.char)(unsafe.Pointer(&copied[0]))
	}
	_, err := call(func() C.int { return use(array) })
	return err
}
