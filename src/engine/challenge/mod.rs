//! Challenges, and the signed passes that they earn.

mod exchange;
mod pass;

pub use self::exchange::{
    Challenges, PARAMETER, PROBE_COOKIE, Step, Strength, TICKET_SECONDS, held_pass, outcome,
    redeem, split_answer,
};
pub use self::pass::{Grade, PASS_COOKIE, Signer, Token};
