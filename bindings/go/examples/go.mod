module kemtls/examples

go 1.26.0

require (
	golang.org/x/crypto v0.62.0
	kemtls v0.0.0
)

replace kemtls => ../kemtls
