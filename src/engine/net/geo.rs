//! Networks and countries, from databases in MaxMind's format.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

#[cfg(feature = "geo")]
use maxminddb::{PathElement::Key, Reader};

/// An autonomous system: `64496` or `AS64496`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Asn(pub u32);

impl FromStr for Asn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim_start_matches(['A', 'S', 'a', 's']).trim().parse().map(Self);
        number.map_err(|_| {
            format!("`{text}` is not an AS number\nwrite it like 64496 or \"AS64496\"")
        })
    }
}

/// An ISO 3166 code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Country([u8; 2]);

impl FromStr for Country {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match *text.as_bytes() {
            _ if text.eq_ignore_ascii_case("uk") => {
                Err("`UK` is not a country code\ndid you mean \"GB\"?".to_owned())
            }
            [a, b] if a.is_ascii_alphabetic() && b.is_ascii_alphabetic() => {
                Ok(Self([a, b].map(|c| c.to_ascii_uppercase())))
            }
            _ => Err(format!(
                "`{text}` is not a country code\nwrite its two letters, such as \"CZ\""
            )),
        }
    }
}

impl fmt::Display for Country {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// The first database that knows an address answers. Both MaxMind's fields and IPinfo's are read.
#[cfg(feature = "geo")]
#[derive(Debug, Default)]
pub struct Geo(pub Vec<Reader<Vec<u8>>>);

#[cfg(feature = "geo")]
impl Geo {
    pub fn asn(&self, address: IpAddr) -> Option<Asn> {
        self.0.iter().find_map(|database| {
            let record = database.lookup(address).ok()?;
            let key = || Key("autonomous_system_number");
            let paths = [&[key()][..], &[Key("traits"), key()]];
            let number = paths.iter().find_map(|path| record.decode_path(path).ok()?).map(Asn);
            number.or_else(|| record.decode_path::<&str>(&[Key("asn")]).ok()??.parse().ok())
        })
    }

    pub fn country(&self, address: IpAddr) -> Option<Country> {
        self.0.iter().find_map(|database| {
            let record = database.lookup(address).ok()?;
            let paths =
                [&[Key("country"), Key("iso_code")][..], &[Key("country_code")], &[Key("country")]];
            paths.iter().find_map(|path| record.decode_path::<&str>(path).ok()??.parse().ok())
        })
    }
}

/// This build opens no database.
#[cfg(not(feature = "geo"))]
#[derive(Debug, Default)]
pub struct Geo(pub [(); 0]);

#[cfg(not(feature = "geo"))]
impl Geo {
    pub fn asn(&self, _: IpAddr) -> Option<Asn> {
        None
    }

    pub fn country(&self, _: IpAddr) -> Option<Country> {
        None
    }
}
