//! The rows of ECDSA, Ed25519 and RSA, whose keys each have several signature schemes.

use aws_lc_rs::signature as aws;
use kemtls_traits::{Cost, Family, Info, SignatureAlgorithm, SignatureScheme, Status};

use crate::sign::{
    ecdsa::{Ecdsa, P256, P384, P521},
    ed25519::{self, Ed25519},
    rsa::{self, Padding, Rsa},
};

const ECDSA_SHA256: &str = "1.2.840.10045.4.3.2";
const ECDSA_SHA384: &str = "1.2.840.10045.4.3.3";
const ECDSA_SHA512: &str = "1.2.840.10045.4.3.4";
const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const RSA_SHA256: &str = "1.2.840.113549.1.1.11";
const RSA_SHA384: &str = "1.2.840.113549.1.1.12";
const RSA_SHA512: &str = "1.2.840.113549.1.1.13";
const NULL: &[u8] = &[5, 0];

// TLS 1.3 ties each curve to one hash, but certificates do not. Their other pairs have no number
// of their own, so they take that of their hash.
pub(super) static ECDSA_P256: SignatureAlgorithm = ecdsa(
    classical(
        "ECDSA-P256",
        &["P-256", "secp256r1", "prime256v1", "ECDSA", "EC", "ecdsa_secp256r1_sha256"],
    ),
    &P256,
    &[
        SignatureScheme::new("ECDSA-P256", 0x0403, ECDSA_SHA256, &P256),
        SignatureScheme::new(
            "ECDSA-P256-SHA384",
            0x0503,
            ECDSA_SHA384,
            &P256.verifier(&aws::ECDSA_P256_SHA384_ASN1),
        )
        .certificates_only(),
        SignatureScheme::new(
            "ECDSA-P256-SHA512",
            0x0603,
            ECDSA_SHA512,
            &P256.verifier(&aws::ECDSA_P256_SHA512_ASN1),
        )
        .certificates_only(),
    ],
);

pub(super) static ECDSA_P384: SignatureAlgorithm = ecdsa(
    classical("ECDSA-P384", &["P-384", "secp384r1", "ecdsa_secp384r1_sha384"]),
    &P384,
    &[
        SignatureScheme::new("ECDSA-P384", 0x0503, ECDSA_SHA384, &P384),
        SignatureScheme::new(
            "ECDSA-P384-SHA256",
            0x0403,
            ECDSA_SHA256,
            &P384.verifier(&aws::ECDSA_P384_SHA256_ASN1),
        )
        .certificates_only(),
        SignatureScheme::new(
            "ECDSA-P384-SHA512",
            0x0603,
            ECDSA_SHA512,
            &P384.verifier(&aws::ECDSA_P384_SHA512_ASN1),
        )
        .certificates_only(),
    ],
);

pub(super) static ECDSA_P521: SignatureAlgorithm = ecdsa(
    classical("ECDSA-P521", &["P-521", "secp521r1", "ecdsa_secp521r1_sha512"]),
    &P521,
    &[
        SignatureScheme::new("ECDSA-P521", 0x0603, ECDSA_SHA512, &P521),
        SignatureScheme::new(
            "ECDSA-P521-SHA256",
            0x0403,
            ECDSA_SHA256,
            &P521.verifier(&aws::ECDSA_P521_SHA256_ASN1),
        )
        .certificates_only(),
        SignatureScheme::new(
            "ECDSA-P521-SHA384",
            0x0503,
            ECDSA_SHA384,
            &P521.verifier(&aws::ECDSA_P521_SHA384_ASN1),
        )
        .certificates_only(),
    ],
);

pub(super) static ED25519: SignatureAlgorithm = SignatureAlgorithm::new(
    classical("Ed25519", &["EdDSA"]),
    "1.3.101.112",
    ed25519::PUBLIC_KEY_LEN,
    ed25519::SIGNATURE_LEN,
    &[SignatureScheme::new("Ed25519", 0x0807, "1.3.101.112", &Ed25519::Standalone)],
    &Ed25519::Standalone,
);

pub(super) static RSA: SignatureAlgorithm = SignatureAlgorithm::new(
    classical("RSA", &["RSA-PSS", "RSA-3072"]).with_cost(Cost::SlowPrivateKey),
    "1.2.840.113549.1.1.1",
    rsa::PUBLIC_KEY_LEN,
    rsa::SIGNATURE_LEN,
    RSA_SCHEMES,
    &Rsa,
)
.with_parameters(NULL);

static RSA_SCHEMES: &[SignatureScheme] = &[
    SignatureScheme::new(
        "RSA-PSS-SHA256",
        rsa::PSS_SHA256,
        RSA_PSS,
        &Padding(&aws::RSA_PSS_2048_8192_SHA256),
    )
    .with_parameters(&pss_parameters(1, 32)),
    SignatureScheme::new(
        "RSA-PSS-SHA384",
        rsa::PSS_SHA384,
        RSA_PSS,
        &Padding(&aws::RSA_PSS_2048_8192_SHA384),
    )
    .with_parameters(&pss_parameters(2, 48)),
    SignatureScheme::new(
        "RSA-PSS-SHA512",
        rsa::PSS_SHA512,
        RSA_PSS,
        &Padding(&aws::RSA_PSS_2048_8192_SHA512),
    )
    .with_parameters(&pss_parameters(3, 64)),
    pkcs1("RSA-PKCS1-SHA256", 0x0401, RSA_SHA256, &PKCS1_SHA256).with_parameters(NULL),
    pkcs1("RSA-PKCS1-SHA384", 0x0501, RSA_SHA384, &PKCS1_SHA384).with_parameters(NULL),
    pkcs1("RSA-PKCS1-SHA512", 0x0601, RSA_SHA512, &PKCS1_SHA512).with_parameters(NULL),
    // RFC 4055, section 5: the parameters must be accepted when absent, too.
    pkcs1("RSA-PKCS1-SHA256-NO-NULL", 0x0401, RSA_SHA256, &PKCS1_SHA256),
    pkcs1("RSA-PKCS1-SHA384-NO-NULL", 0x0501, RSA_SHA384, &PKCS1_SHA384),
    pkcs1("RSA-PKCS1-SHA512-NO-NULL", 0x0601, RSA_SHA512, &PKCS1_SHA512),
];

static PKCS1_SHA256: Padding = Padding(&aws::RSA_PKCS1_2048_8192_SHA256);
static PKCS1_SHA384: Padding = Padding(&aws::RSA_PKCS1_2048_8192_SHA384);
static PKCS1_SHA512: Padding = Padding(&aws::RSA_PKCS1_2048_8192_SHA512);

const fn classical(name: &'static str, aliases: &'static [&'static str]) -> Info {
    Info::new(name, Family::Classical, 0, Status::Standard).with_aliases(aliases)
}

const fn ecdsa(
    info: Info,
    ecdsa: &'static Ecdsa,
    schemes: &'static [SignatureScheme],
) -> SignatureAlgorithm {
    let (oid, curve) = ("1.2.840.10045.2.1", ecdsa.curve);
    SignatureAlgorithm::new(info, oid, curve.point_len, ecdsa.signature_len, schemes, ecdsa)
        .with_parameters(curve.oid)
}

const fn pkcs1(
    name: &'static str,
    code: u16,
    oid: &'static str,
    padding: &'static Padding,
) -> SignatureScheme {
    SignatureScheme::new(name, code, oid, padding).certificates_only()
}

/// RFC 4055's RSASSA-PSS-params for the hash 2.16.840.1.101.3.4.2.`hash`.
#[rustfmt::skip]
const fn pss_parameters(hash: u8, salt_len: u8) -> [u8; 54] {
    [
        0x30, 0x34,
        // hashAlgorithm
        0xa0, 0x0f,
        0x30, 0x0d, 0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02, hash, 0x05, 0x00,
        // maskGenAlgorithm: MGF1 with the same hash
        0xa1, 0x1c,
        0x30, 0x1a, 0x06, 0x09, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x08,
        0x30, 0x0d, 0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02, hash, 0x05, 0x00,
        // saltLength
        0xa2, 0x03, 0x02, 0x01, salt_len,
    ]
}
