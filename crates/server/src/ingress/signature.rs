//! `X-Hub-Signature-256`.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

pub struct Signature([u8; 32]);

/// Only [`Signature::verify`] builds one, and only these bytes are ever parsed.
pub struct Verified<'a>(&'a [u8]);

impl<'a> Verified<'a> {
    pub fn bytes(&self) -> &'a [u8] {
        self.0
    }
}

impl Signature {
    pub fn parse(header: &str) -> Option<Self> {
        let mut digest = [0; 32];
        hex::decode_to_slice(header.strip_prefix("sha256=")?, &mut digest).ok()?;
        Some(Self(digest))
    }

    /// Compares in constant time.
    pub fn verify<'a>(&self, secret: &SecretString, body: &'a [u8]) -> Option<Verified<'a>> {
        let mut mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).expect("HMAC takes any key");
        mac.update(body);
        mac.verify_slice(&self.0).ok().map(|()| Verified(body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_published_example_verifies() {
        let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let (signature, secret) = (Signature::parse(header).unwrap(), "It's a Secret to Everybody".into());
        assert!(signature.verify(&secret, b"Hello, World!").is_some());
        assert!(signature.verify(&secret, b"Hello, World?").is_none());
        assert!(Signature::parse(&header[..header.len() - 2]).is_none());
    }
}
