//! Doing by hand what a browser does with a challenge.

use super::{Ask, CHROME, Reply, get};

pub fn page_load(target: &str) -> Ask {
    get(CHROME, target)
        .with("accept", "text/html")
        .with("accept-language", "en")
        .with("sec-fetch-dest", "document")
        .with("sec-fetch-mode", "navigate")
}

/// A browser's request that is no page load, and so sets off no fetch of robots.txt.
pub fn fetch(target: &str) -> Ask {
    get(CHROME, target).with("accept-language", "en")
}

impl Reply {
    /// The cookie that it sets, as a browser sends it back.
    pub fn cookie(&self) -> &str {
        self.header("set-cookie").split(';').next().unwrap()
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        Some(
            self.text
                .split_once(&format!(" {name}=\""))?
                .1
                .split('"')
                .next()?
                .replace("&amp;", "&"),
        )
    }

    /// The URL that answers this challenge, with a counter whose hash has exactly so many zero bits.
    pub fn worked(&self, bits: u32) -> String {
        let next = self.attribute("data-next").expect("a work challenge");
        let ticket = next.rsplit('=').next().unwrap();
        let zeros = |n: &u32| {
            let hash =
                ring::digest::digest(&ring::digest::SHA256, format!("{ticket}.{n}").as_bytes());
            u32::from_be_bytes(*hash.as_ref().first_chunk().unwrap()).leading_zeros()
        };
        format!("{next}.{}", (0..u32::MAX).find(|n| zeros(n) == bits).unwrap())
    }

    /// The request that answers this challenge.
    pub fn answer(&self) -> Ask {
        if let Some(action) = self.attribute("action") {
            return page_load(&action).method("POST").with("cookie", self.cookie());
        }
        let url = match self.attribute("data-bits") {
            Some(bits) => self.worked(bits.parse().unwrap()),
            None => self.header("refresh").strip_prefix("0; url=").expect("a challenge").to_owned(),
        };
        page_load(&url).with("cookie", self.cookie())
    }
}
