//! Challenges, and the signed passes that they earn.

mod exchange;
mod pass;
mod provenance;

pub use self::exchange::{
    Challenges, Exchange, PARAMETER, PROBE_COOKIE, PROVENANCE_PARAMETER, Step, Strength,
    TICKET_SECONDS, split_answer,
};
pub use self::pass::{Grade, Invalid, PASS_COOKIE, Signer, Token, has_proof_of_work};
pub use self::provenance::{CARRIER_SECONDS, Provenance};
