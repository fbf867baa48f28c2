//! Challenges, and the signed passes that they earn.

mod answer;
mod cookies;
mod exchange;
mod pass;
mod provenance;

pub use self::answer::{
    BY_CLICK, BY_REDIRECT, BY_WAITING, BY_WAITING_WITH_COOKIES, CLICK_TYPE, PARAMETER, answer_url,
    is_button, without_answer,
};
pub use self::cookies::{
    PASS_COOKIE, PROBE_COOKIE, cookie_line, is_ours, keeps_cookies, may_have_our_cookies,
    remove_our_cookies,
};
pub use self::exchange::{
    Challenges, Dropped, Exchange, RETRY_SECONDS, Step, Strength, TICKET_SECONDS,
};
pub use self::pass::{Audience, Grade, Invalid, Signer, TRIAL_MARK, Token, has_proof_of_work};
pub use self::provenance::{CARRIER_SECONDS, Provenance, probe_for};
