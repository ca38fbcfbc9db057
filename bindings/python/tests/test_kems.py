"""The KEMs by themselves."""

import json

import pytest

import kemtls
from kit import command


def test_every_kem_of_the_command_is_here() -> None:
    rows = json.loads(command("algorithms --json"))
    expected = {row["name"] for row in rows if row["kind"] == "kem"}
    expected |= {"HQC-1", "HQC-3", "HQC-5", "BIKE-L1", "BIKE-L3", "BIKE-L5"}
    assert sorted(kem.name for kem in kemtls.kems()) == sorted(expected)


def test_a_group_whose_secret_needs_tls_is_no_kem() -> None:
    with pytest.raises(ValueError, match="unknown KEM"):
        kemtls.kem("P-256")


@pytest.mark.parametrize("name", [kem.name for kem in kemtls.kems()])
def test_both_sides_get_one_secret(name: str) -> None:
    kem = kemtls.kem(name.lower())
    public, private = kem.generate()
    ciphertext, secret = kem.encapsulate(public)
    assert (len(public), len(ciphertext)) == (kem.public_key_size, kem.ciphertext_size)
    assert kem.encapsulate(bytearray(public))[1] != secret
    assert kem.decapsulate(private, memoryview(ciphertext)) == secret
    with pytest.raises(ValueError, match="public key"):
        kem.encapsulate(public[:-1])
    with pytest.raises(ValueError, match="ciphertext"):
        kem.decapsulate(private, ciphertext + b"x")
    with pytest.raises(ValueError, match="private key"):
        kem.decapsulate(b"", ciphertext)


def test_a_loaded_key_decapsulates() -> None:
    kem = kemtls.kem("P256-HQC-1")
    public, private = kem.generate()
    key, (ciphertext, secret) = kem.load_private_key(private), kem.encapsulate(public)
    assert (key.public_key, key.decapsulate(ciphertext)) == (public, secret)
    altered = bytearray(ciphertext)
    altered[len(altered) // 2] ^= 1
    assert key.decapsulate(altered) != secret


def test_an_unknown_name_gets_a_suggestion() -> None:
    with pytest.raises(ValueError, match="ML-KEM-768"):
        kemtls.kem("ML-KEM-769")
