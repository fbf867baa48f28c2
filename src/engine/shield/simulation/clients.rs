//! Who asks: browsers and programs, and the populations that they come from.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};
use std::net::Ipv4Addr;
use std::rc::Rc;

use foldhash::fast::FixedState;

use super::chance::{any, chance, often, some};
use crate::engine::challenge::Strength;
use crate::engine::shield::arrival::{Kind, Looks, Privilege, Traits};

pub const HOST: &str = "site.example";
pub const ENGLISH: &str = "en-US,en;q=0.9";
const SEARCH: &str = "www.google.com";
const LANGUAGES: [&str; 8] = [
    "de-DE,de;q=0.9,en;q=0.8",
    "fr-FR,fr;q=0.9,en;q=0.8",
    "pt-BR,pt;q=0.9,en;q=0.8",
    "ja-JP,ja;q=0.9,en;q=0.8",
    "es-ES,es;q=0.9,en;q=0.8",
    "pl-PL,pl;q=0.9,en;q=0.8",
    "vi-VN,vi;q=0.9,en;q=0.8",
    "zh-CN,zh;q=0.9,en;q=0.8",
];

pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The most that a client does to get a page.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Skill {
    None,
    /// It also follows redirects and refreshes.
    Cookies,
    Scripts,
    Clicks,
}

/// What a request is for, which decides its headers.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Purpose {
    Page,
    Style,
    Image,
    /// A page's script asks.
    Data,
    /// An HTTP library asks.
    Call,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Empty for GET.
    pub method: &'a str,
    pub target: &'a str,
    pub purpose: Purpose,
    pub referer_host: &'a str,
    /// Seconds that the client takes to send its body.
    pub upload: f64,
}

impl<'a> Request<'a> {
    pub fn get(target: &'a str, purpose: Purpose, referer_host: &'a str) -> Self {
        Self { method: "", target, purpose, referer_host, upload: 0.0 }
    }
}

#[derive(Clone)]
pub struct Client {
    pub address: Ipv4Addr,
    pub agent: Rc<str>,
    pub language: &'static str,
    pub skill: Skill,
    pub privilege: Privilege,
    pub is_bot: bool,
    /// Its `Accept` for pages is not quite its browser's.
    pub is_sloppy: bool,
    /// A browser's name over a library's headers.
    pub is_posing: bool,
    /// It is one of the people whose share is reported.
    pub is_counted: bool,
    pub pass: Cell<Option<Strength>>,
    pub is_waived: Cell<bool>,
    pub was_tested: Cell<bool>,
    /// It has seen a page of the gate's.
    pub was_asked: Cell<bool>,
}

impl Client {
    pub fn new(address: Ipv4Addr, agent: Rc<str>) -> Self {
        Self {
            address,
            agent,
            language: ENGLISH,
            skill: Skill::Clicks,
            privilege: Privilege::None,
            is_bot: false,
            is_sloppy: false,
            is_posing: false,
            is_counted: false,
            pass: Cell::default(),
            is_waived: Cell::default(),
            was_tested: Cell::default(),
            was_asked: Cell::default(),
        }
    }

    pub fn kind(&self, request: &Request) -> Kind {
        match request.purpose {
            Purpose::Call if !self.is_posing => Kind::Program,
            Purpose::Call | Purpose::Page => Kind::PageLoad,
            _ => Kind::Fetch,
        }
    }

    pub fn traits(&self, request: &Request) -> Traits {
        let is_browser = request.purpose != Purpose::Call;
        let family = ["Chrome/", "Firefox/"].map(|name| is_browser && self.agent.contains(name));
        let is_sloppy = self.is_sloppy && request.purpose == Purpose::Page;
        Traits::of(&Looks {
            address: Some(self.address.into()),
            agent: self.agent.as_bytes(),
            shape: hash((family, request.purpose, is_sloppy, request.method)),
            language: if is_browser { self.language.as_bytes() } else { b"" },
            referer_host: request.referer_host.as_bytes(),
            is_posing: self.is_posing,
        })
    }
}

/// Nineteen current browsers.
pub fn browsers() -> Vec<Rc<str>> {
    let systems = [
        "Windows NT 10.0; Win64; x64",
        "X11; Linux x86_64",
        "Macintosh; Intel Mac OS X 10_15_7",
        "Linux; Android 10; K",
    ];
    let mut all = Vec::new();
    for system in systems {
        let mobile = if system.contains("Android") { "Mobile " } else { "" };
        all.extend((141..144).map(|version| {
            format!(
                "Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) \
                 Chrome/{version}.0.0.0 {mobile}Safari/537.36"
            )
        }));
    }
    for system in &systems[..2] {
        all.extend([140, 146].map(|version| {
            format!("Mozilla/5.0 ({system}; rv:{version}.0) Gecko/20100101 Firefox/{version}.0")
        }));
    }
    all.extend(["18.6", "26.0", "26.1"].map(|version| {
        format!(
            "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 \
             (KHTML, like Gecko) Version/{version} Mobile/15E148 Safari/604.1"
        )
    }));
    all.into_iter().map(Rc::from).collect()
}

fn any_network() -> [u8; 2] {
    [fastrand::u8(11..100), fastrand::u8(..)]
}

/// Each list has the commonest first.
#[derive(Clone)]
pub struct Population {
    pub networks: Vec<[u8; 2]>,
    pub browsers: Vec<Rc<str>>,
    pub languages: Vec<&'static str>,
    pub referers: Vec<&'static str>,
}

impl Population {
    pub fn of_people() -> Self {
        let mut languages = some(5, &LANGUAGES);
        languages.insert(fastrand::usize(..2), ENGLISH);
        Self {
            networks: (0..200).map(|_| any_network()).collect(),
            browsers: some(usize::MAX, &browsers()),
            languages,
            referers: vec![SEARCH, "", "blog0.example", "blog1.example", "blog2.example"],
        }
    }

    /// Its browsers and its language are some people's too.
    pub fn of_bots(agents: usize) -> Self {
        Self {
            networks: (0..2_000).map(|_| any_network()).collect(),
            browsers: some(agents, &browsers()),
            languages: vec![ENGLISH],
            referers: vec![any(&["", SEARCH])],
        }
    }

    pub fn address(&self) -> Ipv4Addr {
        let [a, b] = if chance(0.85) { often(&self.networks) } else { any_network() };
        Ipv4Addr::new(a, b, fastrand::u8(..), fastrand::u8(1..255))
    }

    pub fn browser(&self) -> Client {
        let language = often(&self.languages);
        Client { language, ..Client::new(self.address(), often(&self.browsers)) }
    }

    pub fn program(&self, agent: &str) -> Client {
        Client::new(self.address(), agent.into())
    }
}
