module kemtls/pop

go 1.24
