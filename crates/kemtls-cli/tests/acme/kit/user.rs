//! An ACME client that shares no code with the product's, and sends whatever a test likes.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::SocketAddr,
    sync::Arc,
};

use aws_lc_rs::{
    digest,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use base64ct::{Base64UrlUnpadded, Encoding};
use kemtls::{ALGORITHMS, ClientConfig, TrustStore, algorithms::KeyAlgorithm, blocking::Stream};
use kemtls_ca::{Binding, Challenge, Csr};
use kemtls_pki::{CertificateSummary, Chain, PrivateKey};
use serde_json::{Value, json};

use super::{World, eventually, web};

pub(crate) fn base64(bytes: impl AsRef<[u8]>) -> String {
    Base64UrlUnpadded::encode_string(bytes.as_ref())
}

pub(crate) fn bytes(text: &Value) -> Vec<u8> {
    Base64UrlUnpadded::decode_vec(text.as_str().unwrap()).unwrap()
}

pub(crate) fn sha256(text: &str) -> String {
    base64(digest::digest(&digest::SHA256, text.as_bytes()))
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

pub(crate) fn new_key(algorithm: &str) -> PrivateKey {
    PrivateKey::generate(ALGORITHMS.key_algorithm(algorithm).unwrap()).unwrap()
}

pub(crate) fn summary(chain: &Chain) -> CertificateSummary {
    CertificateSummary::from_der(chain.certificates().next().unwrap()).unwrap()
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(super) head: Vec<String>,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(crate) fn headers(&self, name: &str) -> Vec<&str> {
        let fields = self.head.iter().filter_map(|line| line.split_once(": "));
        fields
            .filter(|(field, _)| field.eq_ignore_ascii_case(name))
            .map(|(_, value)| value)
            .collect()
    }

    #[track_caller]
    pub(crate) fn header(&self, name: &str) -> String {
        self.headers(name)
            .first()
            .unwrap_or_else(|| panic!("no {name} in {:?}", self.head))
            .to_string()
    }

    #[track_caller]
    pub(crate) fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn problem(&self, status: u16, kind: &str, saying: &str) -> Value {
        let problem = self.expect(status);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(problem["status"], status);
        is_problem(&problem, kind, saying);
        problem
    }
}

#[track_caller]
pub(crate) fn is_problem(problem: &Value, kind: &str, saying: &str) {
    assert_eq!(problem["type"], format!("urn:ietf:params:acme:error:{kind}"), "{problem}");
    assert!(text(&problem["detail"]).contains(saying), "{problem}");
}

/// One replica. Whatever URL it is given, the request goes to this one.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) address: SocketAddr,
    pub(crate) tls: ClientConfig,
}

impl Api {
    pub(crate) fn new(address: SocketAddr, roots: TrustStore) -> Self {
        Self { address, tls: ClientConfig::builder().trust(roots).build().unwrap() }
    }

    pub(crate) fn url(&self, url: &str) -> String {
        format!("https://{}{}", self.address, path(url))
    }

    pub(crate) fn raw(&self, request: &str) -> io::Result<Reply> {
        let mut stream = Stream::connect(&self.tls, &self.address.to_string())?;
        stream.write_all(request.as_bytes())?;
        let mut reader = BufReader::new(stream);
        let lines =
            reader.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = lines.collect::<io::Result<Vec<_>>>()?;
        let status = head
            .first()
            .ok_or(io::ErrorKind::UnexpectedEof)?
            .split(' ')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        let mut reply = Reply { status, head, body: Vec::new() };
        if let (Some(len), false) =
            (reply.headers("content-length").first(), request.starts_with("HEAD"))
        {
            reply.body = vec![0; len.parse().unwrap()];
            reader.read_exact(&mut reply.body)?;
        }
        Ok(reply)
    }

    pub(crate) fn send(&self, method: &str, url: &str, body: &str) -> io::Result<Reply> {
        let head = format!("{method} {} HTTP/1.1\r\nHost: {}\r\n", path(url), self.address);
        self.raw(&format!(
            "{head}Content-Type: application/jose+json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        ))
    }

    pub(crate) fn get(&self, url: &str) -> Reply {
        self.send("GET", url, "").unwrap()
    }

    pub(crate) fn post(&self, url: &str, jws: &Value) -> Reply {
        self.send("POST", url, &jws.to_string()).unwrap()
    }

    pub(crate) fn nonce(&self) -> String {
        self.get("/new-nonce").header("replay-nonce")
    }

    /// A key that has no account yet.
    pub(crate) fn stranger(&self) -> User {
        self.with_key(&new_key("ECDSA-P256"))
    }

    pub(crate) fn with_key(&self, key: &PrivateKey) -> User {
        let pem = String::from_utf8(key.to_pem().to_vec()).unwrap();
        let der = base64ct::Base64::decode_vec(
            &pem.lines().filter(|line| !line.starts_with('-')).collect::<String>(),
        );
        User {
            api: self.clone(),
            key: Arc::new(EcdsaKeyPair::from_pkcs8(&ES256, &der.unwrap()).unwrap()),
            kid: None,
        }
    }

    pub(crate) fn user(&self) -> User {
        self.stranger().register(json!({}))
    }
}

fn path(url: &str) -> String {
    url.strip_prefix("https://")
        .map_or(url.into(), |rest| format!("/{}", rest.split_once('/').unwrap().1))
}

pub(crate) fn jws(header: &Value, payload: &Value, sign: impl FnOnce(&[u8]) -> String) -> Value {
    let protected = base64(header.to_string());
    let payload = if payload.is_null() { String::new() } else { base64(payload.to_string()) };
    json!({"signature": sign(format!("{protected}.{payload}").as_bytes()), "protected": protected, "payload": payload})
}

#[derive(Clone)]
pub(crate) struct User {
    pub(crate) api: Api,
    key: Arc<EcdsaKeyPair>,
    pub(crate) kid: Option<String>,
}

pub(crate) struct Order {
    pub(crate) url: String,
    pub(crate) object: Value,
}

impl User {
    pub(crate) fn jwk(&self) -> Value {
        let point = self.key.public_key().as_ref();
        json!({"crv": "P-256", "kty": "EC", "x": base64(&point[1..33]), "y": base64(&point[33..])})
    }

    pub(crate) fn thumbprint(&self) -> String {
        sha256(&self.jwk().to_string())
    }

    pub(crate) fn at(&self, api: &Api) -> Self {
        Self { api: api.clone(), ..self.clone() }
    }

    pub(crate) fn header(&self, url: &str, nonce: &str) -> Value {
        let (name, key) = self.kid.as_ref().map_or(("jwk", self.jwk()), |kid| ("kid", json!(kid)));
        json!({"alg": "ES256", "url": self.api.url(url), "nonce": nonce, name: key})
    }

    /// A null payload is the empty one.
    pub(crate) fn sign(&self, header: &Value, payload: &Value) -> Value {
        jws(header, payload, |message| {
            base64(self.key.sign(&SystemRandom::new(), message).unwrap())
        })
    }

    pub(crate) fn post(&self, url: &str, payload: Value) -> Reply {
        self.api.post(url, &self.sign(&self.header(url, &self.api.nonce()), &payload))
    }

    #[track_caller]
    pub(crate) fn read(&self, url: &str) -> Value {
        self.post(url, Value::Null).expect(200)
    }

    #[track_caller]
    pub(crate) fn register(mut self, fields: Value) -> Self {
        let reply = self.post("/new-account", fields);
        reply.expect(201);
        self.kid = Some(reply.header("location"));
        self
    }

    pub(crate) fn try_order(&self, names: &[&str]) -> Reply {
        self.post("/new-order", json!({"identifiers": identifiers(names)}))
    }

    #[track_caller]
    pub(crate) fn order(&self, names: &[&str]) -> Order {
        let reply = self.try_order(names);
        Order { object: reply.expect(201), url: reply.header("location") }
    }

    /// A challenge's URL, the path of its answer, and the key authorization.
    pub(crate) fn challenge(&self, authorization: &Value, kind: &str) -> [String; 3] {
        let authorization = self.read(text(authorization));
        let challenge = authorization["challenges"]
            .as_array()
            .unwrap()
            .iter()
            .find(|one| one["type"] == kind)
            .unwrap();
        let token = text(&challenge["token"]);
        [
            text(&challenge["url"]).into(),
            format!("{}{token}", web::WELL_KNOWN),
            format!("{token}.{}", self.thumbprint()),
        ]
    }

    /// Starts a validation, and gives the challenge as it ends.
    pub(crate) fn respond(&self, challenge: &str) -> Value {
        self.post(challenge, json!({})).expect(200);
        eventually(|| self.read(challenge)["status"] != "processing");
        self.read(challenge)
    }

    #[track_caller]
    pub(crate) fn ready_order(&self, world: &World, names: &[&str]) -> Order {
        let order = self.order(names);
        for authorization in order.object["authorizations"].as_array().unwrap() {
            let [url, path, answer] = self.challenge(authorization, "http-01");
            world.web.set(&path, &web::answer(200, &answer));
            assert_eq!(self.respond(&url)["status"], "valid");
        }
        order
    }

    pub(crate) fn finalize(&self, order: &Order, csr: &[u8]) -> Reply {
        self.post(text(&order.object["finalize"]), json!({"csr": base64(csr)}))
    }

    #[track_caller]
    pub(crate) fn download(&self, finalized: Reply) -> Chain {
        let reply = self.post(text(&finalized.expect(200)["certificate"]), Value::Null);
        assert_eq!(reply.header("content-type"), "application/pem-certificate-chain");
        Chain::from_bytes(&reply.body).unwrap()
    }

    /// What shows the CA that this account holds a signing key.
    pub(crate) fn endorsement(&self, key: &PrivateKey) -> String {
        let KeyAlgorithm::Signature(row) = key.algorithm() else { panic!("a KEM") };
        let (signer, scheme) = (key.signing_key().unwrap(), &row.schemes[0]);
        let message = format!("kemtls ACME endorsement 1\0{}", self.thumbprint());
        base64(signer.sign(scheme, message.as_bytes(), &mut kemtls_crypto::SystemRandom).unwrap())
    }

    /// As `finalize`, and shows that this account holds the key.
    pub(crate) fn finalize_holding(&self, order: &Order, csr: &[u8], key: &PrivateKey) -> Reply {
        let (member, value) = if key.signing_key().is_some() {
            ("kemtlsEndorsement", self.endorsement(key))
        } else {
            let asked = json!({"publicKey": base64(key.public_key().spki())});
            let challenge = self.post(text(&order.object["kemtlsPossession"]), asked).expect(200);
            let thumbprint = self.thumbprint();
            let binding = Binding::new(thumbprint.as_bytes(), order.url.as_bytes());
            let answer = Challenge::answer(key, &bytes(&challenge["ciphertext"]), binding);
            ("kemtlsPossession", base64(answer.unwrap()))
        };
        self.post(text(&order.object["finalize"]), json!({"csr": base64(csr), member: value}))
    }

    #[track_caller]
    pub(crate) fn certificate(&self, world: &World, names: &[&str], key: &PrivateKey) -> Chain {
        let (order, csr) = (self.ready_order(world, names), Csr::new(names, key).unwrap());
        self.download(self.finalize_holding(&order, csr.der(), key))
    }

    pub(crate) fn revoke(&self, chain: &Chain, reason: i64) -> Reply {
        self.post(
            "/revoke-cert",
            json!({"certificate": base64(chain.certificates().next().unwrap()), "reason": reason}),
        )
    }
}

pub(crate) fn identifiers(names: &[&str]) -> Value {
    let kind = |name: &str| if name.parse::<std::net::IpAddr>().is_ok() { "ip" } else { "dns" };
    names.iter().map(|name| json!({"type": kind(name), "value": name})).collect()
}
