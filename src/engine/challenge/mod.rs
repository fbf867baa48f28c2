//! Challenges, and the signed passes that they earn.

mod cookies;
mod exchange;
mod pass;
mod provenance;

pub use self::cookies::{
    PASS_COOKIE, PROBE_COOKIE, cookie_line, is_ours, may_have_our_cookies, remove_our_cookies,
};
pub use self::exchange::{
    BY_CLICK, BY_REDIRECT, BY_WAITING, Challenges, Exchange, PARAMETER, PROVENANCE_PARAMETER,
    RETRY_SECONDS, Step, Strength, TICKET_SECONDS, keeps_cookies, split_answer, ticket_of,
};
pub use self::pass::{Audience, Grade, Invalid, Signer, TRIAL_MARK, Token, has_proof_of_work};
pub use self::provenance::{CARRIER_SECONDS, Provenance};
