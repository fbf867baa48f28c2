//! What the shield is told of a request and its answer, and the measurements that it gives as reasons.

use std::fmt;
use std::hash::BuildHasher;
use std::net::IpAddr;

use foldhash::fast::FixedState;

use super::costs::UrlWords;
use crate::engine::challenge::Strength;
use crate::engine::text::named_enum;

/// A request as the shield sees it.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub words: UrlWords,
    /// A hash of the site and the target.
    pub url: u64,
    pub visitor: u64,
    /// Asked only of some requests, so that a calm day costs little.
    pub traits: &'a dyn Fn() -> Traits,
    pub kind: Kind,
    pub privilege: Privilege,
    /// The strongest challenge that its pass answers.
    pub pass: Option<Strength>,
    /// Whether it could not answer a challenge, and has waited in place of that.
    pub is_waived: bool,
    /// Whether it is excess whatever it looks like, unless it is trusted.
    pub is_excess: bool,
    pub upload: Upload,
    /// False in observe mode, where it goes to the site whatever is decided.
    pub is_enforced: bool,
    /// Its cost where no response is seen, as in forward-auth. Nothing waits there.
    pub assumed_cost: Option<f64>,
}

impl Arrival<'_> {
    pub fn is_page(&self) -> bool {
        matches!(self.kind, Kind::PageLoad | Kind::Prefetch)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    PageLoad,
    /// A page load that nobody is looking at yet. Only those two kinds can be challenged.
    Prefetch,
    /// Any other request of a browser's.
    Fetch,
    Program,
}

/// What a request is granted without a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Privilege {
    Suspect,
    None,
    /// It is never challenged or rationed, but waits its turn.
    Exempt,
    /// A verified search engine: exempt, and a returning visitor.
    Known,
    /// The gate's own request for a copy. It is part of no audience, and the first of the excess.
    Own,
    /// It is never excess.
    Trusted,
}

/// A request's body. The client takes its time over a large one, which says nothing of the site.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upload {
    None,
    Small,
    Large,
}

named_enum! {
    /// Who is served first when requests must wait.
    Standing, "standing" {
        Trusted = "trusted",
        /// A returning visitor.
        Known = "known",
        /// A stranger within the usual.
        New = "new",
        /// A stranger in the excess.
        Stranger = "stranger",
        Suspect = "suspect",
    }
}

/// What a request shows of its sender.
#[derive(Clone, Copy, Debug)]
pub struct Looks<'a> {
    pub address: Option<IpAddr>,
    pub agent: &'a [u8],
    /// A hash of its headers' names in their order, and of `Accept`.
    pub shape: u64,
    pub language: &'a [u8],
    pub referer_host: &'a [u8],
    pub is_posing: bool,
}

/// A hash of each of its looks. They are the same in every process, so they can be stored and shared.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Traits {
    pub(super) network: u16,
    pub(super) agent: u16,
    pub(super) shape: u16,
    pub(super) language: u16,
    pub(super) referer: u16,
    pub(super) is_posing: bool,
}

impl Traits {
    pub fn of(looks: &Looks) -> Self {
        let hash = |bytes: &[u8]| FixedState::default().hash_one(bytes) as u16;
        // A /16 or a /32 is about one provider's.
        let network = match looks.address {
            Some(IpAddr::V4(address)) => hash(&address.octets()[..2]),
            Some(IpAddr::V6(address)) => hash(&address.octets()[..4]),
            None => 0,
        };
        Self {
            network,
            agent: hash(looks.agent),
            shape: hash(&looks.shape.to_le_bytes()),
            language: hash(looks.language),
            referer: hash(looks.referer_host),
            is_posing: looks.is_posing,
        }
    }
}

/// How a request ended at the site.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The time that the site took, without what the client added.
    pub work: Option<f64>,
    pub answer: Answer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    /// A 200 with HTML.
    Page,
    /// Any other 2xx.
    Content,
    /// A redirect or a client's error.
    Other,
    Failed,
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub why: Measurement,
    /// With its ticket's id, if that is a trial's.
    pub challenge: Option<(Strength, Option<u64>)>,
}

/// The reason for holding a request back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measurement {
    Trial { workers: f32 },
    Swarm { workers: f32, strength: Strength, failed: f32 },
    Crawl { workers: f32 },
    Full { window: u32, waiting: u32 },
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let excess = "page loads beyond the usual ask for";
        match *self {
            Self::Trial { workers } => write!(f, "a trial: {excess} {workers:.1} workers"),
            Self::Swarm { workers, strength, failed } => write!(
                f,
                "a swarm: {excess} {workers:.1} workers, and {:.0}% failed `{strength}` in a trial",
                100.0 * failed
            ),
            Self::Crawl { workers } => write!(
                f,
                "a crawl: programs ask for {workers:.1} workers of ever new pages, and their share is used up"
            ),
            Self::Full { window, waiting } => {
                write!(
                    f,
                    "the site has room for {window} such requests at once, and {waiting} wait"
                )
            }
        }
    }
}
