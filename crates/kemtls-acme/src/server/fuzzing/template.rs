//! Requests in a form that a fuzzer can change: without base64, and signed afterwards.
//!
//! `$` and a letter stand for a value. `«HEADER¦PAYLOAD»` becomes a JWS under the account's key;
//! if it ends in `›`, under another key, and in `§`, under a binding's secret.

use std::collections::HashMap;

use aws_lc_rs::{
    hmac,
    signature::{Ed25519KeyPair, KeyPair},
};
use serde_json::json;

use crate::text;

/// What `$H` stands for.
const HEADER: &str =
    r#"{"alg":"EdDSA","kid":"https://ca.test/account/$a","nonce":"$n","url":"$u"}"#;
const MAX_DEPTH: usize = 3;

pub(super) struct Template {
    keys: [Ed25519KeyPair; 2],
    values: HashMap<char, String>,
}

impl Template {
    pub(super) fn new() -> Self {
        let keys = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
        let jwks = keys.iter().map(|key| {
            json!({"kty": "OKP", "crv": "Ed25519", "x": text::encode(key.public_key())}).to_string()
        });
        Self { values: ['K', 'L'].into_iter().zip(jwks).collect(), keys }
    }

    pub(super) fn set(&mut self, letter: char, value: String) {
        self.values.insert(letter, value);
    }

    pub(super) fn fill(&self, template: &str, url: &str, nonce: &str) -> String {
        let template = template.replace("$H", HEADER);
        let (mut characters, mut open, mut text) = (template.chars(), Vec::new(), String::new());
        while let Some(character) = characters.next() {
            match character {
                '$' => match characters.next() {
                    Some('u') => text += url,
                    Some('n') => text += nonce,
                    letter => text.extend(letter.and_then(|one| self.values.get(&one)).cloned()),
                },
                '«' if open.len() < MAX_DEPTH => open.push(std::mem::take(&mut text)),
                '»' | '›' | '§' => {
                    text = open
                        .pop()
                        .map_or(text.clone(), |before| before + &self.sign(&text, character));
                }
                _ => text.push(character),
            }
        }
        text
    }

    fn sign(&self, content: &str, key: char) -> String {
        let (header, payload) = content.split_once('¦').unwrap_or((content, ""));
        let (protected, payload) = (text::encode(header), text::encode(payload));
        let message = format!("{protected}.{payload}").into_bytes();
        let signature = match key {
            '§' => text::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &[0; 3]), &message)),
            _ => text::encode(self.keys[usize::from(key == '›')].sign(&message)),
        };
        json!({"protected": protected, "payload": payload, "signature": signature}).to_string()
    }
}
