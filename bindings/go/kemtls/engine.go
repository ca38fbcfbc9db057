package kemtls

/*
#cgo noescape kemtls_read
#cgo noescape kemtls_outgoing
#cgo nocallback kemtls_read
#cgo nocallback kemtls_outgoing
#include <kemtls.h>
#include <stdlib.h>
*/
import "C"

import (
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"unsafe"
)

// What the engine asks for. Neither reaches the package's user.
var (
	errWantRead = errors.New("kemtls: more input is needed")
	errRedial   = errors.New("kemtls: another transport is needed")
)

// engine is the library's connection, which does no I/O. Its mutex is never held during a wait, so
// a reader and a writer keep each other only for as long as the one computes.
type engine struct {
	mutex sync.Mutex
	// It is nil before start and after free.
	connection *C.kemtls_connection
	isFreed    bool
}

func newEngine() *engine {
	e := new(engine)
	runtime.SetFinalizer(e, (*engine).free)
	return e
}

// start makes the connection, unless an earlier dial has.
func (e *engine) start(config *loaded, role role) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	defer runtime.KeepAlive(config)
	if e.isFreed {
		return net.ErrClosed
	} else if e.connection != nil {
		return nil
	}
	var connection *C.kemtls_connection
	var flags C.uint32_t
	if role.canRedial {
		flags = C.KEMTLS_CAN_REDIAL
	}
	err := withStrings([]string{role.serverName}, func(name []*C.char) C.int {
		if role.isClient {
			return C.kemtls_client_new(config.config, name[0], flags, &connection)
		}
		return C.kemtls_server_new(config.config, &connection)
	})
	e.connection = connection
	return err
}

func (e *engine) free() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	C.kemtls_connection_free(e.connection)
	e.connection, e.isFreed = nil, true
	runtime.SetFinalizer(e, nil)
}

// run makes a call on the connection, and turns its status into an error.
func (e *engine) run(function func() C.int) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.connection == nil {
		return net.ErrClosed
	}
	switch status, err := call(function); status {
	case C.KEMTLS_WANT_READ:
		return errWantRead
	case C.KEMTLS_REDIAL:
		return errRedial
	default:
		return err
	}
}

// The slices of receive, read and write are not empty. Each call spells out &slice[0], by which cgo
// knows to check only the slice for Go pointers, and not the struct that it may be a part of.
func (e *engine) receive(bytes []byte) error {
	return e.run(func() C.int {
		return C.kemtls_receive(e.connection, unsafe.Pointer(&bytes[0]), C.size_t(len(bytes)))
	})
}

func (e *engine) receiveEnd() error {
	return e.run(func() C.int { return C.kemtls_receive_end(e.connection) })
}

func (e *engine) handshake() error {
	return e.run(func() C.int { return C.kemtls_handshake(e.connection) })
}

func (e *engine) read(buffer []byte) (int, error) {
	var n C.size_t
	err := e.run(func() C.int {
		return C.kemtls_read(e.connection, unsafe.Pointer(&buffer[0]), C.size_t(len(buffer)), &n)
	})
	if n == 0 && err == nil {
		err = io.EOF
	}
	return int(n), err
}

func (e *engine) write(data []byte) error {
	return e.run(func() C.int {
		return C.kemtls_write(e.connection, unsafe.Pointer(&data[0]), C.size_t(len(data)))
	})
}

func (e *engine) close() error {
	return e.run(func() C.int { return C.kemtls_close(e.connection) })
}

// outgoing drops the bytes that were sent, and copies the next into the buffer. They cannot be sent
// from where they lie, since a read that fails meanwhile adds its alert and may move them.
func (e *engine) outgoing(sent int, buffer []byte) (n int, err error) {
	err = e.run(func() C.int {
		if sent > 0 {
			C.kemtls_sent(e.connection, C.size_t(sent))
		}
		var bytes *C.uint8_t
		var length C.size_t
		status := C.kemtls_outgoing(e.connection, &bytes, &length)
		n = copy(buffer, unsafe.Slice((*byte)(bytes), length))
		return status
	})
	return n, err
}

func (e *engine) export(label string, context, out []byte) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.connection == nil {
		return net.ErrClosed
	}
	copied := C.CBytes(context)
	defer C.free(copied)
	return withStrings([]string{label}, func(label []*C.char) C.int {
		return C.kemtls_export(e.connection, label[0], copied, C.size_t(len(context)),
			unsafe.Pointer(unsafe.SliceData(out)), C.size_t(len(out)))
	})
}

// describe copies out what was negotiated, so that it outlasts the connection.
func (e *engine) describe() (report string, peer Peer, err error) {
	err = e.run(func() C.int {
		report = C.GoString(C.kemtls_negotiated_json(e.connection))
		peer.Fingerprint = C.GoString(C.kemtls_peer_fingerprint(e.connection))
		for {
			name := C.kemtls_peer_name(e.connection, C.size_t(len(peer.Names)))
			if name == nil {
				break
			}
			peer.Names = append(peer.Names, C.GoString(name))
		}
		for length := C.size_t(0); ; {
			der := C.kemtls_peer_certificate(e.connection, C.size_t(len(peer.Chain)), &length)
			if der == nil {
				return C.KEMTLS_OK
			}
			peer.Chain = append(peer.Chain, C.GoBytes(unsafe.Pointer(der), C.int(length)))
		}
	})
	return report, peer, err
}
