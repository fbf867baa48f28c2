//! Addresses as header text. `Display` is slow, and every request needs two.

use std::io::{Cursor, Write};
use std::net::IpAddr;

/// Each octet's digits and a dot.
static DOTTED: [[u8; 4]; 256] = {
    let (mut table, mut octet) = ([[0; 4]; 256], 0);
    while octet < 256 {
        let [hundreds, tens, ones] = [octet as u8 / 100, octet as u8 / 10 % 10, octet as u8 % 10];
        table[octet] = match octet {
            0..10 => [b'0' + ones, b'.', 0, 0],
            10..100 => [b'0' + tens, b'0' + ones, b'.', 0],
            _ => [b'0' + hundreds, b'0' + tens, b'0' + ones, b'.'],
        };
        octet += 1;
    }
    table
};

pub struct AddressText {
    bytes: [u8; 48],
    length: usize,
}

impl AddressText {
    pub fn of(address: IpAddr) -> Self {
        let (mut bytes, mut length) = ([0; 48], 0);
        match address {
            IpAddr::V4(address) => {
                for octet in address.octets() {
                    let text = DOTTED[usize::from(octet)];
                    bytes[length..length + 4].copy_from_slice(&text);
                    length += 2 + usize::from(octet > 9) + usize::from(octet > 99);
                }
                length -= 1;
            }
            IpAddr::V6(address) => {
                let mut text = Cursor::new(&mut bytes[..]);
                let _ = write!(text, "{address}");
                length = text.position() as usize;
            }
        }
        Self { bytes, length }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn addresses_are_written_as_display_would(address: IpAddr) {
            let (ours, theirs) = (AddressText::of(address), address.to_string());
            prop_assert_eq!(ours.as_bytes(), theirs.as_bytes());
        }
    }
}
