//! Challenges, and the signed passes that they earn.

mod exchange;
mod pass;

pub use self::exchange::{
    Challenges, Exchange, PARAMETER, PROBE_COOKIE, Step, Strength, TICKET_SECONDS, split_answer,
};
pub use self::pass::{Audience, Grade, Invalid, PASS_COOKIE, Signer, Token, has_proof_of_work};
