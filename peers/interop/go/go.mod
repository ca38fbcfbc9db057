module kemtls/interop/peer

go 1.26
