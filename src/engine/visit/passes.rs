//! The pass that a request brings.

use super::Visit;
use crate::engine::challenge::{Grade, Invalid, PASS_COOKIE, Strength, Token};

impl Visit<'_> {
    /// The best valid pass among the request's cookies. A waiver stands in for any.
    pub fn pass(&self) -> Option<Token> {
        self.waiver
            .map(|id| Token { grade: Grade::Click, id, issued: 0 })
            .or_else(|| self.own_pass())
    }

    pub fn own_pass(&self) -> Option<Token> {
        *self.pass.get_or_init(|| {
            let cookies =
                self.request.cookies().filter(|(name, _)| *name == PASS_COOKIE.as_bytes());
            let tokens = cookies.take(3).filter_map(|(_, value)| self.open(value));
            tokens.filter(|token| token.grade.strength().is_some()).max_by_key(|token| token.grade)
        })
    }

    pub fn has_passed(&self, strength: Strength) -> bool {
        self.pass().and_then(|pass| pass.grade.strength()) >= Some(strength)
    }

    /// A pass or a ticket that was signed for this client.
    pub fn open(&self, text: &[u8]) -> Option<Token> {
        let opened = self.policy.challenges.open(text, &self.request, self.time_of_day);
        if opened == Err(Invalid::UnknownKey) {
            let _ = self.saw_unknown_key.set(());
        }
        opened.ok()
    }
}
