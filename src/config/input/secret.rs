//! Secrets: those that the configuration names, and the one that the gate makes for itself.

use std::sync::LazyLock;

use super::source::Source;
use super::watch::Watched;
use crate::config::schema::{Error, Located};
use crate::data_dir::{DataDir, Stored};

const MIN_BYTES: usize = 16;
const FILE: Stored = Stored { name: "secret", version: 1 };

/// One per process, so that all its gates take each other's passes.
static RANDOM: LazyLock<Option<[u8; 32]>> = LazyLock::new(|| {
    ring::rand::generate(&ring::rand::SystemRandom::new()).ok().map(ring::rand::Random::expose)
});

/// The secret in `data_dir`, which is made if it is missing; else one that ends with the process.
pub fn own(data_dir: Option<&DataDir>) -> Option<[u8; 32]> {
    let random = (*RANDOM)?;
    let stored = |folder: &DataDir| {
        let read = || folder.read(FILE, |bytes| bytes.try_into().ok());
        let found = read().inspect_err(|error| {
            tracing::warn!(
                "cannot read the secret in data_dir, so passes end with this process: {error}"
            );
        });
        // Of two processes that start at once, both take the first one's.
        found.ok()?.or_else(|| folder.create(FILE, &random).and_then(|()| read()).ok()?)
    };
    Some(data_dir.and_then(stored).unwrap_or(random))
}

/// Reads a secret, trimmed so that a final newline makes no difference.
pub fn read(source: &Source, file: &Located, watched: &mut Watched) -> Result<String, Error> {
    checked(source.read_text(file, watched)?.trim().to_owned())
        .map_err(|fault| source.error(file.span(), fault))
}

pub fn checked(secret: String) -> Result<String, String> {
    if secret.len() < MIN_BYTES || secret.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!(
            "a secret is text of at least {MIN_BYTES} characters\nmake one with `openssl rand -hex 32`"
        ));
    }
    Ok(secret)
}
