package kemtls

// #cgo pkg-config: kemtls-static
// #include <kemtls.h>
import "C"

import (
	"io"
	"runtime"
)

// Cause is the kind of an [Error]. Compare with errors.Is.
type Cause int

// The causes, which docs/bindings.md explains. The transport's own errors are passed on unchanged.
const (
	ErrInvalidArgument         Cause = C.KEMTLS_ERROR_INVALID_ARGUMENT
	ErrConfig                  Cause = C.KEMTLS_ERROR_CONFIG
	ErrFile                    Cause = C.KEMTLS_ERROR_FILE
	ErrTimeout                 Cause = C.KEMTLS_ERROR_TIMEOUT
	ErrTruncated               Cause = C.KEMTLS_ERROR_TRUNCATED
	ErrWrongName               Cause = C.KEMTLS_ERROR_WRONG_NAME
	ErrUntrusted               Cause = C.KEMTLS_ERROR_UNTRUSTED
	ErrExpired                 Cause = C.KEMTLS_ERROR_EXPIRED
	ErrRevoked                 Cause = C.KEMTLS_ERROR_REVOKED
	ErrNotPinned               Cause = C.KEMTLS_ERROR_NOT_PINNED
	ErrBadCertificate          Cause = C.KEMTLS_ERROR_BAD_CERTIFICATE
	ErrCertificateRequired     Cause = C.KEMTLS_ERROR_CERTIFICATE_REQUIRED
	ErrRequirement             Cause = C.KEMTLS_ERROR_REQUIREMENT
	ErrDowngrade               Cause = C.KEMTLS_ERROR_DOWNGRADE
	ErrIncompatible            Cause = C.KEMTLS_ERROR_INCOMPATIBLE
	ErrAlert                   Cause = C.KEMTLS_ERROR_ALERT
	ErrNotTLS                  Cause = C.KEMTLS_ERROR_NOT_TLS
	ErrTooLarge                Cause = C.KEMTLS_ERROR_TOO_LARGE
	ErrKeptCertificateDeclined Cause = C.KEMTLS_ERROR_KEPT_CERTIFICATE_DECLINED
	ErrProtocol                Cause = C.KEMTLS_ERROR_PROTOCOL
	ErrInternal                Cause = C.KEMTLS_ERROR_INTERNAL
)

// Name is the name that the cause has in every language, such as "wrong_name".
func (c Cause) Name() string { return C.GoString(C.kemtls_status_name(C.int(c))) }

func (c Cause) Error() string { return "kemtls: " + c.Name() }

// Error is a failure of a configuration or a connection. It is a [net.Error].
type Error struct {
	Cause   Cause
	Message string
	// Alert is the number of the alert with which the peer ended the connection, or 0.
	Alert int
}

func (e *Error) Error() string { return "kemtls: " + e.Message }

// Unwrap gives the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Is makes a connection that was cut match [io.ErrUnexpectedEOF], as it does in crypto/tls.
func (e *Error) Is(target error) bool {
	return e.Cause == ErrTruncated && target == io.ErrUnexpectedEOF
}

// Timeout says whether the handshake ran out of time.
func (e *Error) Timeout() bool { return e.Cause == ErrTimeout }

// Temporary is false, since a connection does not recover from an Error.
func (e *Error) Temporary() bool { return false }

// call runs a function of the library. That keeps its last error for each thread, so the goroutine
// must not move to another before it has asked.
func call(function func() C.int) (C.int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	status := function()
	if status <= C.KEMTLS_OK {
		return status, nil
	}
	return status, &Error{
		Cause:   Cause(status),
		Message: C.GoString(C.kemtls_error_message()),
		Alert:   max(int(C.kemtls_error_alert()), 0),
	}
}
