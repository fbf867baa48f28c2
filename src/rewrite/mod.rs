//! Changing the site's response on its way to the client. A response that no effect applies to passes
//! through as it came.

mod coding;
mod emails;
mod headers;
#[cfg(feature = "html")]
mod html;
#[cfg(feature = "markdown")]
mod markdown;
#[cfg(feature = "html")]
mod obfuscate;
#[cfg(feature = "html")]
mod page_rules;
mod robots;
#[cfg_attr(not(feature = "html"), allow(dead_code))]
mod scrub;
mod stream;
mod trap;
mod units;

use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderValue, Method, Response, StatusCode, request};
use mime::Mime;

use self::scrub::Scrubber;
use self::stream::{Chunks, Filter};
use crate::engine::decide::{Effects, PageCharge, Reason};
#[cfg(feature = "html")]
use crate::engine::policy::Emails;
use crate::engine::request::{X_ROBOTS_TAG, is_fediverse_type};
use crate::engine::robots::Directives;

/// Why the client does not get the page.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub reason: String,
}

/// The changes due to one response.
pub struct Job {
    effects: Box<Effects>,
    head_only: bool,
    accepts_gzip: bool,
    /// Whether the request has `If-Range`.
    resumes: bool,
    /// Whether to treat it as a page where the response does not say, judging by the URL.
    may_be_page: bool,
}

/// A page's key in the table of visits, and its `Revisit-After`.
pub type Revisit = (u64, Duration);

impl Job {
    /// Also adjusts the request, so that the site's answer can be rewritten.
    pub fn prepare(effects: Box<Effects>, request: &mut request::Parts) -> Self {
        let job = Self {
            head_only: request.method == Method::HEAD,
            accepts_gzip: coding::accepts_gzip(&request.headers),
            resumes: request.headers.contains_key(http::header::IF_RANGE),
            may_be_page: effects.must_change_pages()
                && !crate::engine::request::names_asset(request.uri.path()),
            effects,
        };
        if job.effects.robots.is_some() {
            robots::ask_for_plain_file(&mut request.headers);
        } else if job.may_be_page {
            headers::ask_for_whole_page(&mut request.headers, job.effects.markdown);
        } else if job.guards_parts() {
            headers::ask_for_one_part(&mut request.headers);
        }
        if !coding::KNOWS_ALL && job.effects.changes_pages() {
            let known = if job.accepts_gzip { "gzip" } else { "identity" };
            request.headers.insert(http::header::ACCEPT_ENCODING, HeaderValue::from_static(known));
        }
        job
    }

    /// Whether a part of a page would be a way round the changes.
    fn guards_parts(&self) -> bool {
        self.effects.must_change_pages() || self.effects.emails.is_some()
    }

    /// What is due because the site has answered with a page. An error page is none.
    pub fn page_charge(&self, response: &Response<Body>) -> Option<&PageCharge> {
        let charge =
            self.effects.page_charge.as_ref().filter(|_| response.status().is_success())?;
        let kind = headers::content_type(response.headers())?;
        // The parts of `byteranges` may be of any type.
        matches!(kind.subtype().as_str(), "html" | "xhtml" | "byteranges").then_some(charge)
    }

    pub async fn apply(
        &self,
        response: Response<Body>,
    ) -> Result<(Response<Body>, Option<Revisit>), Refusal> {
        let mut directives = Directives::default();
        let response = self.rewrite(response, &mut directives).await?;
        let key = self.effects.bound_crawler.as_ref().map(|crawler| crawler.visit_key);
        let revisit = key.zip(directives.revisit_after).filter(|_| response.status().is_success());
        Ok((response, revisit))
    }

    async fn rewrite(
        &self,
        mut response: Response<Body>,
        directives: &mut Directives,
    ) -> Result<Response<Body>, Refusal> {
        let effects = &self.effects;
        if let Some(edit) = &effects.robots {
            return robots::amend(response, edit, self.head_only).await;
        }
        if let Some(line) = &effects.unless_fediverse
            && response.status().is_success()
            && !(response.headers().get(http::header::CONTENT_TYPE))
                .is_some_and(|kind| is_fediverse_type(kind.as_bytes()))
        {
            let reason = Reason::Robots(line.clone()).to_string();
            return Err(Refusal { status: StatusCode::FORBIDDEN, reason });
        }
        for tag in &effects.robots_tags {
            response.headers_mut().append(&X_ROBOTS_TAG, tag.clone());
        }
        if let Some(crawler) = &effects.bound_crawler {
            let lines = response.headers().get_all(&X_ROBOTS_TAG).into_iter();
            lines
                .filter_map(|line| line.to_str().ok())
                .for_each(|line| directives.add_header(line, crawler));
            if let Some(rule) = directives.withheld_by {
                return Err(withheld(rule));
            }
        }
        let kind = effects.changes_pages().then(|| headers::content_type(response.headers()));
        let is_page = kind.as_ref().is_some_and(|kind| self.is_page(&response, kind.as_ref()));
        if is_page {
            response = self.rewrite_page(response, kind.flatten(), directives).await?;
        }
        // A cache would add a 304's headers to the response that it holds for everyone.
        let pass =
            effects.renewed_pass.clone().filter(|_| response.status() != StatusCode::NOT_MODIFIED);
        if pass.is_some() || effects.selective_headers || (is_page && effects.selective_pages) {
            headers::forbid_caching(response.headers_mut());
        }
        if let Some(pass) = pass {
            response.headers_mut().append(http::header::SET_COOKIE, pass);
        }
        Ok(response)
    }

    fn is_page(&self, response: &Response<Body>, kind: Option<&Mime>) -> bool {
        let status = response.status();
        match kind {
            _ if !self.head_only
                && status != StatusCode::NOT_MODIFIED
                && http_body::Body::is_end_stream(response.body()) =>
            {
                false
            }
            _ if status.is_informational() || status == StatusCode::NO_CONTENT => false,
            // The parts may be of any type.
            Some(kind) if kind.subtype() == "byteranges" => self.guards_parts(),
            Some(kind) => matches!(kind.subtype().as_str(), "html" | "xhtml"),
            // In answer to `If-Range`, a site may leave the type out.
            None if status == StatusCode::PARTIAL_CONTENT && self.resumes => {
                self.effects.must_change_pages()
            }
            None => self.may_be_page && !response.headers().contains_key("grpc-status"),
        }
    }

    async fn rewrite_page(
        &self,
        response: Response<Body>,
        kind: Option<Mime>,
        #[cfg_attr(not(feature = "html"), expect(unused_variables))] directives: &mut Directives,
    ) -> Result<Response<Body>, Refusal> {
        let effects = &self.effects;
        let charset = kind.as_ref().and_then(headers::charset);
        let codings = coding::of(response.headers());
        let is_part = response.status() == StatusCode::PARTIAL_CONTENT;
        // XHTML allows nothing after its last tag.
        let takes_link = response.status() == StatusCode::OK
            && kind.is_some_and(|kind| kind.subtype() == mime::HTML);
        let obstacle = match &codings {
            Err(coding) => Some(format!("it is compressed with {coding:?}")),
            _ if is_part => Some("only a part of it was sent".to_owned()),
            _ => charset
                .filter(|charset| !charset.is_ascii_compatible())
                .map(|charset| format!("it is in {}", charset.name())),
        };
        match obstacle {
            // No browser asks for part of a page, so that is a way round the obfuscation.
            Some(_) if !(effects.must_change_pages() || is_part && self.guards_parts()) => {
                return Ok(response);
            }
            Some(obstacle) => return Err(failed(obstacle)),
            None => {}
        }
        let codings = codings.unwrap_or_default();
        let (mut parts, body) = response.into_parts();
        let markdown = effects.markdown && parts.status.is_success();
        let compress = self.accepts_gzip && !codings.is_empty();
        headers::describe_new_body(&mut parts.headers, markdown, compress);
        if self.head_only || parts.status == StatusCode::NOT_MODIFIED {
            return Ok(Response::from_parts(parts, headers::unsized_empty_body()));
        }

        let mut page: Chunks = coding::decode(
            body.into_data_stream().map_err(std::io::Error::other).boxed(),
            &codings,
            effects.must_change_pages(),
        );
        #[cfg(feature = "html")]
        if let Some(crawler) = &effects.bound_crawler {
            page = page_rules::enforce(page, crawler, directives).await?;
        }
        page = match effects.emails {
            #[cfg(feature = "html")]
            Some(Emails::Obfuscate) if !markdown => obfuscate::obfuscator().run(page),
            Some(_) => Scrubber::removing().run(page),
            None => page,
        };
        #[cfg(feature = "markdown")]
        if markdown {
            page = markdown::convert(page, charset).await?;
            if effects.emails.is_some() {
                // Dropping tags joins what they kept apart.
                page = Scrubber::removing().run(page);
            }
        }
        if let Some(path) = effects.trap_link.as_ref().filter(|_| takes_link && !markdown) {
            page = trap::with_link(page, path);
        }

        Ok(Response::from_parts(
            parts,
            Body::from_stream(if compress { coding::gzip(page) } else { page }),
        ))
    }
}

/// The page cannot be changed as it must be.
fn failed(cause: impl std::fmt::Display) -> Refusal {
    let reason = format!("this page cannot be rewritten: {cause}");
    Refusal { status: StatusCode::BAD_GATEWAY, reason }
}

/// The page's own robots rule keeps it from this crawler.
fn withheld(rule: &str) -> Refusal {
    Refusal { status: StatusCode::FORBIDDEN, reason: format!("the page's robots rule says {rule}") }
}
