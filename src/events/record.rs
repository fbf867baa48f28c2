//! How one request ended.

use std::time::Duration;

use http::StatusCode;

use super::people::Fate;
use crate::engine::agent::Class;
use crate::engine::challenge;
use crate::engine::decide::Verdict;
use crate::engine::policy::Action;
use crate::engine::shield::{InSiege, Standing};
use crate::engine::visit::Visit;

/// Clients' text is cut to this many bytes.
const MAX_TEXT: usize = 1024;
/// A person notices a longer wait.
const NOTICEABLE_WAIT: Duration = Duration::from_millis(100);

/// How one request ended. The gate makes exactly one for each, also for a cancelled one, and gives
/// it to the statistics, the log and the [hook](crate::Builder::on_finish).
#[derive(Clone, Debug)]
pub struct Record {
    pub(crate) verdict: Verdict,
    /// Method, host, path and User-Agent, end to end, and where each ends.
    texts: (Vec<u8>, [u16; 4]),
    /// Whether the path may be shown with its query.
    with_query: bool,
    pub(crate) page_load: bool,
    pub(crate) status: Option<StatusCode>,
    pub(crate) bytes: u64,
    pub(crate) site_time: Option<Duration>,
    /// The site's time without queues and hangs, where the shield can tell.
    pub(crate) work: Option<Duration>,
    pub(crate) standing: Option<Standing>,
    pub(crate) siege: InSiege,
    pub(crate) wait: Duration,
    pub(crate) is_copy: bool,
    pub(crate) cancelled: bool,
}

impl Record {
    /// The record as it stands if the client leaves now.
    pub(crate) fn begin(visit: &Visit, verdict: Verdict, with_query: bool) -> Self {
        let request = &visit.request;
        // A ticket is a credential.
        let path = challenge::without_answer(request.target);
        let host = request.authority.rsplit('@').next().unwrap_or_default();
        let method = request.method.as_str();
        let parts = [method.as_bytes(), host.as_bytes(), path.as_bytes(), request.user_agent()]
            .map(|text| &text[..text.len().min(MAX_TEXT)]);
        let mut end = 0;
        let ends = parts.map(|text| {
            end += text.len() as u16;
            end
        });
        Self {
            verdict,
            texts: (parts.concat(), ends),
            page_load: visit.page_load,
            status: None,
            bytes: 0,
            site_time: None,
            work: None,
            standing: None,
            siege: InSiege::No,
            with_query,
            wait: Duration::ZERO,
            is_copy: false,
            cancelled: true,
        }
    }

    fn part(&self, index: usize) -> &[u8] {
        let (bytes, ends) = &self.texts;
        let start = index.checked_sub(1).map_or(0, |before| ends[before]);
        &bytes[start.into()..ends[index].into()]
    }

    fn text(&self, index: usize) -> String {
        String::from_utf8_lossy(self.part(index)).into_owned()
    }

    /// The path with its query, and the User-Agent.
    #[cfg(feature = "history")]
    pub(crate) fn target_and_agent(&self) -> (&[u8], &[u8]) {
        (self.part(2), self.part(3))
    }

    /// Who asked, and the final action with its reason.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The request's method. Like the other texts, it is cut to 1,024 bytes.
    pub fn method(&self) -> String {
        self.text(0)
    }

    /// The request's Host.
    pub fn host(&self) -> String {
        self.text(1)
    }

    /// The request's path, with its query only under `[log] queries`.
    pub fn path(&self) -> String {
        let mut path = self.text(2);
        path.truncate(path.find('?').filter(|_| !self.with_query).unwrap_or(path.len()));
        path
    }

    /// The request's User-Agent.
    pub fn user_agent(&self) -> String {
        self.text(3)
    }

    /// The response's status; `None` if there was no response, or the gate did not see it.
    pub fn status(&self) -> Option<StatusCode> {
        self.status
    }

    /// The bytes of the response's body that were handed on.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How long the site took to start its response, or had taken when the client left. `None`
    /// if the site was not asked.
    pub fn site_time(&self) -> Option<Duration> {
        self.site_time
    }

    /// How long it waited in the shield's queue, or for a copy.
    pub fn wait(&self) -> Duration {
        self.wait
    }

    /// Whether it was answered from a copy. The first to get a copy has the site's time for it.
    pub fn is_copy(&self) -> bool {
        self.is_copy
    }

    /// How it ended, if it was a browser's page load.
    pub(crate) fn fate(&self) -> Option<Fate> {
        let verdict = &self.verdict;
        let is_stopped = verdict.enforced() && verdict.status().is_some();
        let is_browser = verdict.class == Class::Browser && !verdict.posing;
        (self.page_load && is_browser).then(|| match (verdict.action(), self.status) {
            (Action::Challenge, _) if is_stopped => Fate::Challenged,
            (action, _) if is_stopped && action != Action::Allow => Fate::TurnedAway,
            (_, None) if self.cancelled => Fate::Gone,
            (_, Some(status)) if status.is_server_error() => Fate::Failed,
            _ if self.wait > NOTICEABLE_WAIT => Fate::Waited,
            _ => Fate::Served,
        })
    }

    /// For such a page load: from the request to the page's head, or until the client left.
    pub(crate) fn page_time(&self) -> Option<Duration> {
        // Whoever waited for a copy's fetch has that in `wait`.
        let at_site = if self.is_copy { Some(Duration::ZERO) } else { self.site_time };
        match self.fate()? {
            Fate::Served | Fate::Waited => at_site.map(|time| time + self.wait),
            Fate::Gone => Some(at_site.unwrap_or_default() + self.wait),
            _ => None,
        }
    }

    /// Whether the request ended before its whole response was handed on.
    pub fn cancelled(&self) -> bool {
        self.cancelled
    }

    /// Whether it passed a challenge.
    pub(crate) fn is_pass(&self) -> bool {
        let exchange = self.verdict.ruling.challenge.as_ref();
        exchange.is_some_and(|exchange| matches!(exchange.step, challenge::Step::Admit(Some(_))))
    }

    /// Whether it only fetched a challenge's script or passed the challenge. The statistics and
    /// the log leave those out, so that a challenge counts once.
    pub fn is_follow_up(&self) -> bool {
        let exchange = self.verdict.ruling.challenge.as_ref().filter(|_| self.verdict.enforced());
        exchange.is_some_and(|exchange| exchange.step.is_follow_up())
    }
}
