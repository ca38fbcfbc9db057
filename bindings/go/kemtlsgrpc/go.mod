module kemtls/kemtlsgrpc

go 1.26.0

require (
	google.golang.org/grpc v1.86.0
	kemtls v0.0.0
)

require (
	golang.org/x/net v0.65.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace kemtls => ../kemtls
