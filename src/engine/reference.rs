//! The short id of a decision, for a refused visitor to quote.

use std::fmt;
use std::str::FromStr;

use super::time::Moment;

/// Crockford's base 32, which has no letters that look like digits.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LENGTH: usize = 12;
/// The rest of its 60 bits are the second, which repeats after a year.
const RANDOM_BITS: u32 = 35;
const PERIOD: u64 = 1 << (5 * LENGTH as u32 - RANDOM_BITS);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reference(pub u64);

impl Reference {
    pub fn new(now: Moment, random: u64) -> Self {
        Self((now.seconds() % PERIOD) << RANDOM_BITS | random >> (64 - RANDOM_BITS))
    }

    /// When it was made, if that was within the last year.
    #[cfg_attr(not(feature = "history"), allow(dead_code))]
    pub fn made(self, now: Moment) -> Moment {
        let age = now.seconds().wrapping_sub(self.0 >> RANDOM_BITS) % PERIOD;
        Moment::from_seconds(now.seconds().saturating_sub(age))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |place: usize| DIGITS[(self.0 >> (5 * (LENGTH - 1 - place))) as usize % 32];
        f.write_str(str::from_utf8(&std::array::from_fn::<_, LENGTH, _>(digit)).unwrap_or_default())
    }
}

impl FromStr for Reference {
    type Err = ();

    /// Forgives case, spaces, hyphens and the letters that look like digits.
    fn from_str(text: &str) -> Result<Self, ()> {
        let letters = text.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'-');
        let (mut number, mut length) = (0, 0);
        for letter in letters.take(LENGTH + 1) {
            let letter = match letter.to_ascii_uppercase() {
                b'O' => b'0',
                b'I' | b'L' => b'1',
                other => other,
            };
            let digit = DIGITS.iter().position(|&digit| digit == letter).ok_or(())?;
            (number, length) = (number << 5 | digit as u64, length + 1);
        }
        (length == LENGTH).then_some(Self(number)).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_survives_being_copied_by_hand_and_tells_its_time() {
        let then = Moment::from_seconds(1_800_000_000);
        let reference = Reference::new(then, 1 << 29);
        let text = reference.to_string().to_lowercase().replace('0', "o").replace('1', "l ");
        assert_eq!(text.parse(), Ok(reference));
        assert_eq!(reference.made(Moment::from_seconds(1_820_000_000)), then);
        assert!(format!("{reference}0").parse::<Reference>().is_err());
    }
}
