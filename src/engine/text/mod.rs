//! Text: User-Agents as words, phrase and wildcard search, named enums and "did you mean".

mod agents;
mod literals;
mod named;
mod phrases;
pub mod suggest;
mod wildcards;
mod words;

pub use self::agents::{AgentList, AgentPattern};
pub use self::literals::Literals;
pub(crate) use self::named::named_enum;
pub use self::phrases::Phrases;
pub use self::wildcards::Wildcards;
pub use self::words::{Sketch, Word, Words, is_word_byte, sketch};
