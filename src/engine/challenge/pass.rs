//! Signed, expiring tokens that the gate keeps no record of.
//!
//! A challenge hands out a ticket. Solving it turns the ticket into a pass with the same id, so a
//! replayed solution yields the same pass, with the same budget.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::{digest, hmac};

use super::exchange::Strength;
use crate::engine::request::Request;
use crate::engine::time::Moment;

const VERSION: u8 = 1;
const BODY_BYTES: usize = 22;
const TOKEN_BYTES: usize = BODY_BYTES + 32;
/// The bits of a ticket's id that say whether it is a trial's. The shield chooses the others.
const TRIAL_MASK: u64 = 0xffff << 48;
/// Those bits in a trial's ticket. The first is set, as it is in no other id.
pub const TRIAL_MARK: u64 = 0xc7a1 << 48;

/// The kind of a token. Passes run from weakest to strongest, and their places are in stored budgets' keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    CookieTicket,
    WorkTicket,
    RedirectTicket,
    Redirect,
    /// A cookie pass issued past the budget for new ones. It does not satisfy a flooded limit.
    Provisional,
    Cookie,
    Work,
    Click,
    ClickTicket,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    pub grade: Grade,
    pub id: u64,
    /// In seconds.
    pub issued: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Invalid {
    /// Signed by another instance, or before a restart.
    UnknownKey,
    Forged,
    Expired,
}

#[derive(Debug)]
pub struct Signer {
    key: hmac::Key,
    pub key_id: [u8; 4],
}

impl Grade {
    /// In the order of their codes in a token, which passes in browsers depend on.
    const BY_CODE: [Self; 9] = [
        Self::CookieTicket,
        Self::WorkTicket,
        Self::Provisional,
        Self::Cookie,
        Self::Work,
        Self::RedirectTicket,
        Self::Redirect,
        Self::ClickTicket,
        Self::Click,
    ];

    fn code(self) -> u8 {
        Self::BY_CODE.iter().position(|&grade| grade == self).unwrap_or_default() as u8
    }

    /// The strongest challenge that it answers; `None` for a ticket.
    pub fn strength(self) -> Option<Strength> {
        match self {
            Self::CookieTicket | Self::WorkTicket | Self::RedirectTicket | Self::ClickTicket => {
                None
            }
            Self::Redirect => Some(Strength::Redirect),
            Self::Provisional | Self::Cookie => Some(Strength::Cookie),
            Self::Work => Some(Strength::Work),
            Self::Click => Some(Strength::Click),
        }
    }
}

impl Token {
    /// Makes a random number an id that is no trial's.
    pub fn plain_id(random: u64) -> u64 {
        random >> 1
    }

    /// Whether the shield set its challenge only to see who passes.
    pub fn is_trial(self) -> bool {
        self.id & TRIAL_MASK == TRIAL_MARK
    }

    pub fn is_younger_than(self, seconds: u64, now: Moment) -> bool {
        now.seconds() < self.issued.saturating_add(seconds)
    }
}

impl Signer {
    pub fn new(secret: &[u8]) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let mut key_id = [0; 4];
        key_id.copy_from_slice(&hmac::sign(&key, b"key id").as_ref()[..4]);
        Self { key, key_id }
    }

    pub fn sign(&self, token: Token, audience: &Audience) -> String {
        let (id, issued) = (token.id.to_be_bytes(), token.issued.to_be_bytes());
        let head = [VERSION, token.grade.code()];
        let mut bytes = [&head[..], &self.key_id, &id, &issued, &audience.0].concat();
        let tag = hmac::sign(&self.key, &bytes);
        bytes.truncate(BODY_BYTES);
        bytes.extend_from_slice(tag.as_ref());
        BASE64.encode(bytes)
    }

    pub fn open(&self, text: &[u8], audience: &Audience) -> Result<Token, Invalid> {
        let bytes = decode(text).ok_or(Invalid::Forged)?;
        let (body, tag) = bytes.split_at(BODY_BYTES);
        if body[2..6] != self.key_id {
            return Err(Invalid::UnknownKey);
        }
        hmac::verify(&self.key, &[body, &audience.0].concat(), tag).map_err(|_| Invalid::Forged)?;
        let grade = *Grade::BY_CODE.get(usize::from(body[1])).ok_or(Invalid::Forged)?;
        Ok(Token { grade, id: number(&body[6..14]), issued: number(&body[14..]) })
    }
}

/// When a token says that it was issued, which anyone may have written.
pub fn stated_issue(text: &[u8]) -> Option<u64> {
    decode(text).map(|bytes| number(&bytes[14..BODY_BYTES]))
}

fn decode(text: &[u8]) -> Option<Vec<u8>> {
    BASE64.decode(text).ok().filter(|bytes| bytes.len() == TOKEN_BYTES && bytes[0] == VERSION)
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Whom a token is for: the host and the User-Agent, but no address, since phones change networks.
#[derive(Debug)]
pub struct Audience(Vec<u8>);

impl Audience {
    pub fn of(request: &Request) -> Self {
        let host = request.host().as_bytes();
        let mut bytes = [host, b"\n", request.user_agent()].concat();
        bytes[..host.len()].make_ascii_lowercase();
        Self(bytes)
    }
}

/// Whether the SHA-256 of `TICKET.COUNTER` starts with so many zero bits.
pub fn has_proof_of_work(solution: &str, bits: u32) -> bool {
    let hash = digest::digest(&digest::SHA256, solution.as_bytes());
    hash.as_ref()
        .first_chunk()
        .is_some_and(|start| u32::from_be_bytes(*start).leading_zeros() >= bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grades_of_released_passes_keep_their_codes() {
        let (signer, audience) = (Signer::new(b"secret"), Audience(b"host\nagent".to_vec()));
        for (code, grade) in [(2, Grade::Provisional), (3, Grade::Cookie), (4, Grade::Work)] {
            let body = [&[1, code][..], &signer.key_id, &7_u64.to_be_bytes(), &9_u64.to_be_bytes()]
                .concat();
            let tag = hmac::sign(&signer.key, &[&body[..], &audience.0].concat());
            let text = BASE64.encode([&body, tag.as_ref()].concat());
            assert_eq!(
                signer.open(text.as_bytes(), &audience),
                Ok(Token { grade, id: 7, issued: 9 })
            );
        }
    }
}
