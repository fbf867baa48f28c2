//! Web Bot Auth: HTTP message signatures (RFC 9421) made with Ed25519.

use http::HeaderName;
use sfv::{BareItem, Dictionary, InnerList, Item, ListEntry, ListSerializer, Parser};
use url::form_urlencoded;

use super::Claimant;
use crate::engine::agent::Entry;
use crate::engine::published::{Content, PublishedList};
use crate::engine::time::Moment;

pub static SIGNATURE_INPUT: HeaderName = HeaderName::from_static("signature-input");
const CLOCK_SKEW_SECONDS: i64 = 60;
const MAX_COMPONENTS: usize = 32;
const MAX_SIGNATURES: usize = 8;

/// A current signature that names a directory we know. It has yet to be checked against the keys.
pub struct Signature<'a> {
    signer: &'a Entry,
    pub directory: &'a std::sync::Arc<PublishedList>,
    key_id: String,
    base: String,
    signature: Vec<u8>,
}

impl<'a> Signature<'a> {
    /// Each signature that is tagged `web-bot-auth`, or why it can prove nothing.
    pub fn read_all(claimant: &Claimant<'a>, now: Moment) -> Vec<Result<Self, &'static str>> {
        let Some(inputs) = dictionary(claimant, SIGNATURE_INPUT.as_str()) else {
            return vec![Err("Signature-Input is unreadable")];
        };
        let signatures = dictionary(claimant, "signature").unwrap_or_default();
        let tagged = inputs.iter().filter_map(|(label, entry)| match entry {
            ListEntry::InnerList(input) if text(input, "tag") == Some("web-bot-auth") => {
                Some(Self::read(claimant, label.as_str(), input, &signatures, now))
            }
            _ => None,
        });
        let all: Vec<_> = tagged.take(MAX_SIGNATURES).collect();
        if all.is_empty() { vec![Err("no signature is tagged web-bot-auth")] } else { all }
    }

    fn read(
        claimant: &Claimant<'a>,
        label: &str,
        input: &InnerList,
        signatures: &Dictionary,
        now: Moment,
    ) -> Result<Self, &'static str> {
        check_terms(input, now)?;
        let signature = match signatures.get(label) {
            Some(ListEntry::Item(Item { bare_item: BareItem::ByteSequence(bytes), .. })) => {
                bytes.clone()
            }
            _ => return Err("Signature is missing or unreadable"),
        };
        let (signer, directory) = signer(claimant, label, input)?;
        let key_id = text(input, "keyid").ok_or("it names no key")?.to_owned();
        let base = base(claimant, input).ok_or("it covers something that the request lacks")?;
        Ok(Self { signer, directory, key_id, base, signature })
    }

    /// The signer, if the signature is its.
    pub fn verify(&self, now: Moment) -> Result<&'a Entry, &'static str> {
        let snapshot = self.directory.snapshot.load();
        let Some(Content::Keys(keys)) = snapshot.as_deref().map(|snapshot| &snapshot.content)
        else {
            return Err("its key directory is not at hand");
        };
        let key = keys
            .find(&self.key_id, now)
            .ok_or("its key is not in the directory, or has expired")?;
        let key = ring::signature::UnparsedPublicKey::new(&ring::signature::ED25519, key);
        key.verify(self.base.as_bytes(), &self.signature)
            .map(|()| self.signer)
            .map_err(|_| "it does not match this request")
    }
}

fn check_terms(input: &InnerList, now: Moment) -> Result<(), &'static str> {
    let time = |name: &str| input.params.get(name)?.as_integer().map(i64::from);
    let (created, expires) =
        time("created").zip(time("expires")).ok_or("it lacks `created` or `expires`")?;
    let now = now.seconds() as i64;
    if now > expires {
        Err("it has expired")
    } else if created > now + CLOCK_SKEW_SECONDS {
        Err("it is dated in the future")
    } else if text(input, "alg").is_some_and(|algorithm| algorithm != "ed25519") {
        Err("only Ed25519 is supported")
    } else if component(input, "@authority").or(component(input, "@target-uri")).is_none() {
        Err("it does not cover the host")
    } else {
        Ok(())
    }
}

/// The signer and its key directory. The client chooses `Signature-Agent`, so it only ever selects among known directories.
fn signer<'a>(
    claimant: &Claimant<'a>,
    label: &str,
    input: &InnerList,
) -> Result<(&'a Entry, &'a std::sync::Arc<PublishedList>), &'static str> {
    let claimed = claimant.entry;
    let Some(covered) = component(input, "signature-agent") else {
        let own = claimed.and_then(|entry| Some((entry, &entry.methods.keys.first()?.1)));
        return own
            .ok_or("it covers no Signature-Agent, and the User-Agent has no known directory");
    };
    // Of several members that it covers, its own is the one under its label.
    let is_agent = |item: &&Item| item.bare_item == covered.bare_item;
    let covers_own = input.items.iter().filter(is_agent).any(|item| {
        item.params
            .get("key")
            .is_none_or(|key| key.as_string().is_some_and(|k| k.as_str() == label))
    });
    let own = || serialise(dictionary(claimant, "signature-agent")?.get(label)?);
    let value = covers_own.then(own).flatten().or_else(|| value(claimant, covered));
    let value = value.unwrap_or_default();
    let origin = value.split('"').nth(1).and_then(|url| url::Url::parse(url).ok());
    let origin = origin.ok_or("Signature-Agent is unreadable")?.origin().ascii_serialization();
    let mut entries = claimed.into_iter().chain(claimant.catalogue.entries().iter().rev());
    let known = entries.find_map(|entry| {
        Some((entry, &entry.methods.keys.iter().find(|(its, _)| *its == origin)?.1))
    });
    known.ok_or(
        "Signature-Agent names a directory that neither the catalogue nor the configuration does",
    )
}

/// The text that was signed (RFC 9421, section 2.5).
fn base(claimant: &Claimant, input: &InnerList) -> Option<String> {
    let mut base = String::new();
    for item in Some(&input.items).filter(|items| items.len() <= MAX_COMPONENTS)? {
        base += &format!("{}: {}\n", serialise(&item.clone().into())?, value(claimant, item)?);
    }
    Some(format!("{base}\"@signature-params\": {}", serialise(&input.clone().into())?))
}

fn value(claimant: &Claimant, item: &Item) -> Option<String> {
    let request = &claimant.request;
    let (scheme, default_port) = if claimant.https { ("https", ":443") } else { ("http", ":80") };
    let authority = request
        .authority
        .strip_suffix(default_port)
        .unwrap_or(request.authority)
        .to_ascii_lowercase();
    let name = item.bare_item.as_string()?.as_str();
    Some(match name {
        "@authority" => authority,
        "@target-uri" => format!("{scheme}://{authority}{}", request.target),
        "@method" => request.method.to_string(),
        "@scheme" => scheme.to_owned(),
        "@request-target" => request.target.to_owned(),
        "@path" => request.path().to_owned(),
        "@query" => format!("?{}", request.target.split_once('?').map_or("", |(_, query)| query)),
        "@query-param" => {
            query_parameter(request.target, item.params.get("name")?.as_string()?.as_str())?
        }
        _ => match item.params.get("key") {
            Some(key) => serialise(dictionary(claimant, name)?.get(key.as_string()?.as_str())?)?,
            None => field(claimant, name)?,
        },
    })
}

/// The value, encoded anew as `name` is. A repeated parameter has none (RFC 9421, section 2.2.8).
fn query_parameter(target: &str, name: &str) -> Option<String> {
    let encode = |text: &str| {
        form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
    };
    let pairs = form_urlencoded::parse(target.split_once('?')?.1.as_bytes());
    let mut named = pairs.filter(|(its, _)| encode(its) == name);
    let (_, value) = named.next()?;
    named.next().is_none().then(|| encode(&value))
}

fn field(claimant: &Claimant, name: &str) -> Option<String> {
    let lines = claimant
        .request
        .headers
        .get_all(name)
        .into_iter()
        .map(|line| line.to_str().ok().map(str::trim));
    lines
        .collect::<Option<Vec<_>>>()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join(", "))
}

fn dictionary(claimant: &Claimant, name: &str) -> Option<Dictionary> {
    Parser::new(&field(claimant, name)?).parse().ok()
}

fn serialise(entry: &ListEntry) -> Option<String> {
    let mut list = ListSerializer::new();
    list.member(entry);
    list.finish()
}

fn component<'i>(input: &'i InnerList, name: &str) -> Option<&'i Item> {
    input
        .items
        .iter()
        .find(|item| item.bare_item.as_string().is_some_and(|text| text.as_str() == name))
}

fn text<'i>(input: &'i InnerList, parameter: &str) -> Option<&'i str> {
    Some(input.params.get(parameter)?.as_string()?.as_str())
}
