//! Proof of a crawler's name, by published ranges, reverse DNS or a signature.

pub mod proof;
mod signature;

pub use self::proof::{Reverse, is_under};
pub use self::signature::{Claim, SIGNATURE_INPUT};
