//! Web Bot Auth key directories.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::digest;

use crate::engine::time::Moment;

/// A directory's keys.
#[derive(Debug)]
pub struct Keys(Vec<Key>);

#[derive(Debug)]
struct Key {
    /// Computed here, since `kid` may be any name.
    thumbprint: String,
    public: Vec<u8>,
    /// In seconds since 1970.
    expires: Option<f64>,
}

impl Keys {
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        let directory: serde_json::Value = serde_json::from_str(text)?;
        let keys = directory["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|key| key["crv"] == "Ed25519");
        let read = |key: &serde_json::Value| {
            let x = key["x"].as_str()?;
            let canonical = format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}"#);
            Some(Key {
                thumbprint: BASE64.encode(digest::digest(&digest::SHA256, canonical.as_bytes())),
                public: BASE64.decode(x).ok()?,
                expires: key["exp"].as_f64(),
            })
        };
        Ok(Self(keys.filter_map(read).collect()))
    }

    /// The key with this JWK thumbprint, unless it has expired.
    pub fn find(&self, thumbprint: &str, now: Moment) -> Option<&[u8]> {
        let is_current = |key: &&Key| key.expires.is_none_or(|end| (now.seconds() as f64) < end);
        let key = self.0.iter().filter(is_current).find(|key| key.thumbprint == thumbprint)?;
        Some(&key.public)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}
