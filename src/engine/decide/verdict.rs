//! A decision as the app and the proxy get it.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use compact_str::CompactString;
use http::{HeaderValue, StatusCode, header};

use super::{Effects, Reason, Ruling};
use crate::engine::agent::{Class, Identity};
use crate::engine::net::Upstream;
use crate::engine::policy::{Action, Mode};
use crate::engine::reference::Reference;
use crate::engine::request::Known;
use crate::engine::visit::{Visit, navigation};

/// The gate's decision on one request. Handlers get it as a request extension or an extractor.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub(crate) class: Class,
    pub(crate) crawler: Option<CompactString>,
    pub(crate) catalogued: bool,
    pub(crate) identity: Identity,
    pub(crate) posing: bool,
    pub(crate) client: Option<IpAddr>,
    pub(crate) ruling: Ruling,
    pub(crate) mode: Mode,
    /// In a replay: whether something that the log does not record could have changed it.
    pub(crate) uncertain: bool,
    pub(crate) reference: Reference,
    pub(crate) help: Option<Box<Help>>,
    pub(crate) effects: Option<Box<Effects>>,
    pub(crate) forwarding: Forwarding,
}

/// What a refusal offers besides its reference.
#[derive(Clone, Debug, Default)]
pub struct Help {
    pub contact: Option<Arc<str>>,
    /// `None` for a program, whose operator is told the reason.
    pub reader: Option<Reader>,
}

/// The person behind a browser's request.
#[derive(Clone, Debug)]
pub struct Reader {
    /// Its Accept-Language.
    pub languages: Option<HeaderValue>,
    /// Whether the browser shows the answer, rather than hands it to a script.
    pub sees_page: bool,
    /// Whether reloading that page sends a form again.
    pub sent_form: bool,
}

impl Help {
    /// `None` where there is none, as for most crawlers.
    pub fn of(visit: &Visit) -> Option<Box<Self>> {
        let reader = (visit.agent.class == Class::Browser && visit.posing.is_none()).then(|| {
            let sees_page = navigation::shows_page(visit);
            Reader {
                languages: visit.request.headers.get(header::ACCEPT_LANGUAGE).cloned(),
                sees_page,
                sent_form: sees_page && !visit.request.reads(),
            }
        });
        let contact = visit.policy.contact.clone();
        (reader.is_some() || contact.is_some()).then(|| Box::new(Self { contact, reader }))
    }
}

/// What the proxy needs in order to pass a request on.
#[derive(Clone, Debug, Default)]
pub struct Forwarding {
    pub upstream: Option<Arc<Upstream>>,
    pub peer: Option<IpAddr>,
    pub peer_trusted: bool,
    /// Whether `Forwarded` is the header that the trusted proxy maintains.
    pub keeps_forwarded: bool,
    pub https: bool,
}

impl Verdict {
    pub(crate) fn new(visit: &Visit, ruling: Ruling) -> Self {
        let routed = ruling.params.as_ref().filter(|_| visit.site.mode == Mode::Enforce);
        let upstream = routed.and_then(|params| params.upstream.as_ref());
        let upstream = upstream.or(visit.site.upstream.as_ref()).cloned();
        // A malformed Host names no site, so it must not pick one that only observes.
        let mode = if matches!(ruling.reason, Reason::MalformedHost) {
            Mode::Enforce
        } else {
            visit.site.mode
        };
        Self {
            uncertain: visit.uncertain.get().is_some()
                || (visit.request.known != Known::All && ruling.action == Action::Challenge),
            class: visit.agent.class,
            crawler: visit.agent.name.clone(),
            catalogued: visit.agent.entry.is_some(),
            identity: visit.identity,
            posing: visit.posing.is_some(),
            client: visit.client.address,
            ruling: Ruling { conduct: visit.conduct.or(ruling.conduct), ..ruling },
            mode,
            reference: Reference::default(),
            help: None,
            effects: None,
            forwarding: Forwarding {
                upstream,
                peer: visit.request.peer.address(),
                peer_trusted: visit.client.peer_trusted,
                keeps_forwarded: visit.client.peer_trusted
                    && visit.policy.proxies.header == header::FORWARDED,
                https: visit.https,
            },
        }
    }

    /// Puts a later ruling in place of the first.
    pub(crate) fn overrule(&mut self, ruling: Ruling) {
        let conduct = ruling.conduct.or(self.ruling.conduct);
        self.class = conduct.map_or(self.class, |_| Class::Crawler);
        self.ruling = Ruling { conduct, ..ruling };
    }

    /// For a request that the gate itself makes of the visitor's site.
    pub(crate) fn of_own_request(visit: &Visit) -> Self {
        let own = Self::new(visit, Ruling::allow("the gate's own request"));
        let forwarding = Forwarding { peer: None, peer_trusted: false, ..own.forwarding };
        Self { ruling: own.ruling, mode: own.mode, forwarding, ..Self::allowing(Class::Tool) }
    }

    /// For the gate's request for a page that many visitors will get, as if from this address.
    pub(crate) fn of_copy(visit: &Visit, address: IpAddr) -> Self {
        let mut own = Self::of_own_request(visit);
        // The proxy treats its forwarding headers as it does the visitor's, and ends up naming the address once.
        own.forwarding.peer_trusted = visit.client.peer_trusted;
        own.forwarding.peer = (!visit.client.peer_trusted).then_some(address);
        Self { class: Class::Browser, ..own.with_client(address) }
    }

    /// A verdict that allows a client of this class, for a handler's unit test.
    ///
    /// ```
    /// use crawlgate::{Class, Identity, Verdict};
    ///
    /// let verdict = Verdict::allowing(Class::Ai).with_crawler("GPTBot", Identity::Verified);
    /// assert_eq!(verdict.crawler(), Some("GPTBot"));
    /// ```
    pub fn allowing(class: Class) -> Self {
        Self {
            class,
            crawler: None,
            catalogued: false,
            identity: Identity::Unverified,
            posing: false,
            client: None,
            ruling: Ruling::allow("no rule refuses it"),
            mode: Mode::Enforce,
            uncertain: false,
            reference: Reference::default(),
            help: None,
            effects: None,
            forwarding: Forwarding::default(),
        }
    }

    /// The same verdict for a crawler of this name.
    #[must_use]
    pub fn with_crawler(self, name: &str, identity: Identity) -> Self {
        Self { crawler: Some(name.into()), identity, ..self }
    }

    /// The same verdict for a client that is posing.
    #[must_use]
    pub fn with_posing(self) -> Self {
        Self { posing: true, ..self }
    }

    /// The same verdict for a client at this address.
    #[must_use]
    pub fn with_client(self, address: IpAddr) -> Self {
        Self { client: Some(address), ..self }
    }

    /// What kind of client this is.
    pub fn class(&self) -> Class {
        self.class
    }

    /// The client's name in the catalogue, or the one that it gives itself.
    pub fn crawler(&self) -> Option<&str> {
        self.crawler.as_deref()
    }

    /// Whether that name was proved.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// Whether it names a browser, and contradicts what that browser really sends.
    pub fn posing(&self) -> bool {
        self.posing
    }

    /// The client's address, behind any trusted proxies.
    pub fn client(&self) -> Option<IpAddr> {
        self.client
    }

    /// What was decided. In observe mode it is not carried out.
    pub fn action(&self) -> Action {
        self.ruling.action
    }

    /// The status of the gate's own answer; `None` when the site answers.
    pub fn status(&self) -> Option<StatusCode> {
        self.ruling.status
    }

    /// The rule or robots.txt line that decided.
    pub fn reason(&self) -> impl fmt::Display + '_ {
        self.ruling.why()
    }

    /// The id that a refusal or a challenge shows, and that `crawlgate why` finds.
    pub fn reference(&self) -> Option<impl fmt::Display + use<>> {
        self.is_refusal().then_some(self.reference)
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(
            self.action(),
            Action::Block | Action::Limit | Action::Challenge | Action::Withhold
        )
    }

    /// False in observe mode.
    pub fn enforced(&self) -> bool {
        self.mode == Mode::Enforce
    }
}

impl serde::Serialize for Verdict {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Verdict", 9)?;
        fields.serialize_field("action", &self.action())?;
        fields.serialize_field("status", &self.status().map(|status| status.as_u16()))?;
        fields.serialize_field("class", &self.class)?;
        fields.serialize_field("crawler", &self.crawler)?;
        fields.serialize_field("identity", &self.identity)?;
        fields.serialize_field("posing", &self.posing)?;
        fields.serialize_field("client", &self.client)?;
        fields.serialize_field("reason", &self.reason().to_string())?;
        fields.serialize_field("enforced", &self.enforced())?;
        fields.end()
    }
}
