//! Secrets that the configuration names.

use super::source::Source;
use super::watch::Watched;
use crate::config::schema::{Error, Located};

const MIN_BYTES: usize = 16;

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
