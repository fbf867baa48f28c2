//! Web Bot Auth key directories.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::digest;

/// A directory's keys, by their JWK thumbprints.
#[derive(Debug)]
pub struct Keys(Vec<(String, Vec<u8>)>);

impl Keys {
    pub fn parse(bytes: &[u8]) -> Result<Self, serde_json::Error> {
        let directory: serde_json::Value =
            serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?;
        let keys = directory["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|key| key["crv"] == "Ed25519");
        let read = |key: &serde_json::Value| {
            let x = key["x"].as_str()?;
            let canonical = format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}"#);
            Some((
                BASE64.encode(digest::digest(&digest::SHA256, canonical.as_bytes())),
                BASE64.decode(x).ok()?,
            ))
        };
        Ok(Self(keys.filter_map(read).collect()))
    }

    pub fn find(&self, thumbprint: &str) -> Option<&[u8]> {
        self.0.iter().find(|(id, _)| id == thumbprint).map(|(_, key)| &key[..])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}
