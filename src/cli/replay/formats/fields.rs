//! A request from named fields: JSON keys, W3C columns or nginx's variables.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use http::HeaderName;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use super::values;
use crate::cli::replay::record::{Cause, NO_USER_AGENT, Record, address, is_blank};
use crate::engine::text::named_enum;

pub const NO_REQUEST: Cause = "no field has a known name for a method and URL";
const NO_CLIENT: Cause = "no field has a known name for the client's address";
const NOT_IN_URLS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

named_enum! {
    /// What a field holds, and its names. Those have no case or punctuation, so that `client.ip`,
    /// `client_ip` and `ClientIP` are one. Of two in a line, the earlier here counts.
    Role, "field" {
        Time = "edgestarttimestamp startutc starttime timeiso8601 msec timelocal timestamp time ts datetime timestampms startlocal edgeendtimestamp",
        Date = "date",
        /// As the server has worked it out.
        Client = "clientip clienthost clientaddress clientaddr httprequestclientip requestclientip",
        /// The other end of the connection.
        Peer = "remoteaddr remoteip remoteaddress cip httprequestremoteip requestremoteip requestremoteaddr downstreamremoteaddress sourceip sourceaddress srcip nginxaccessremoteip remotehost remote client ip",
        /// As a header says, which counts only from a trusted peer.
        Forwarded = "httpxforwardedfor xforwardedfor csxforwardedfor forwardedfor xff proxyaddxforwardedfor realip xrealip",
        RequestLine = "request requestline",
        Method = "requestmethod method httpmethod csmethod clientrequestmethod httprequestmethod httprequestrequestmethod verb",
        Target = "requesturi clientrequesturi urloriginal httprequestrequesturl requesturl urlfull url httpurl httptarget csuri csuristem xenvoyoriginpath xenvoyoriginalpath requestpath clientrequestpath urlpath uri path httppath",
        Query = "args querystring query csuriquery urlquery requestquery",
        Host = "xhostheader httphost clientrequesthost requesthost urldomain authority vhost cshost host servername domain",
        Scheme = "scheme requestscheme clientrequestscheme urlscheme csprotocol",
        Status = "status statuscode scstatus edgeresponsestatus downstreamstatus responsestatus responsecode httpresponsestatuscode httprequeststatus httpstatus httpstatuscode code",
        Bytes = "bodybytessent responsebodysize httpresponsebodybytes downstreamcontentsize edgeresponsebodybytes bytessent scbytes edgeresponsebytes httprequestresponsesize httpresponsebytes responsesize responsebytes bytesout bytes size",
        Agent = "httpuseragent useragent csuseragent requestuseragent clientrequestuseragent httprequestuseragent useragentoriginal requestheadersuseragent headersuseragent agent ua",
        Referer = "httpreferer httpreferrer referer referrer csreferer requestreferer clientrequestreferer httprequestreferer httprequestreferrer",
        User = "remoteuser csusername clientusername",
        ContentType = "senthttpcontenttype upstreamhttpcontenttype sccontenttype downstreamcontenttype edgeresponsecontenttype responsecontenttype httpresponsemimetype",
        Seconds = "upstreamheadertime upstreamresponsetime requesttime httprequestlatency timetofirstbyte",
        Milliseconds = "originresponsedurationms upstreamservicetime xenvoyupstreamservicetime durationms",
        Microseconds = "timeelapsed",
        Nanoseconds = "originduration originresponsetime eventduration",
        /// Seconds with a fraction from CloudFront, and whole milliseconds from IIS.
        TimeTaken = "timetaken",
    }
}

/// What a field's name says of it.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub role: Role,
    rank: usize,
}

impl Meaning {
    pub fn of(name: &str) -> Option<Self> {
        static ALL: LazyLock<HashMap<&str, Meaning>> = LazyLock::new(|| {
            let each = Role::ALL.iter().flat_map(|&role| {
                let names = role.as_str().split(' ').enumerate();
                names.map(move |(rank, name)| (name, Meaning { role, rank }))
            });
            each.collect()
        });
        let letters = name.chars().filter(char::is_ascii_alphanumeric);
        ALL.get(&*letters.map(|letter| letter.to_ascii_lowercase()).collect::<String>()).copied()
    }
}

#[derive(Default)]
pub struct Fields<'a> {
    values: [Option<(usize, Cow<'a, str>)>; Role::ALL.len()],
    pub headers: Vec<(HeaderName, Cow<'a, str>)>,
}

impl<'a> Fields<'a> {
    pub fn add(&mut self, Meaning { role, rank }: Meaning, value: Cow<'a, str>) {
        // A blank field shows that it is logged, and yields to any other.
        let new = if is_blank(&value) { (usize::MAX, "".into()) } else { (rank, value) };
        let slot = &mut self.values[role as usize];
        if slot.as_ref().is_none_or(|old| new.0 < old.0) {
            *slot = Some(new);
        }
    }

    /// Undoes the escapes of fields with W3C's names. IIS writes a header's spaces as pluses.
    /// CloudFront percent-encodes what the client sent, also a URL's own `%`.
    pub fn unescape(&mut self, is_iis: bool) {
        for role in [Role::Agent, Role::Forwarded, Role::Target, Role::Query, Role::Referer] {
            let Some((_, value)) = &mut self.values[role as usize] else { continue };
            let decoded = || Cow::from(percent_decode_str(value));
            *value = Cow::Owned(match (is_iis, matches!(role, Role::Agent | Role::Forwarded)) {
                (true, true) => value.replace('+', " "),
                (true, false) => continue,
                (false, true) => String::from_utf8_lossy(&decoded()).into_owned(),
                (false, false) => percent_encode(&decoded(), NOT_IN_URLS).collect(),
            });
        }
    }

    fn has(&self, role: Role) -> bool {
        self.values[role as usize].is_some()
    }

    fn get(&self, role: Role) -> &str {
        self.values[role as usize].as_ref().map_or("", |(_, value)| value)
    }

    fn first(&self, roles: &[Role]) -> &str {
        roles.iter().map(|&role| self.get(role)).find(|value| !value.is_empty()).unwrap_or("")
    }

    pub fn record(&self, logs_agents: bool) -> Result<Record, Cause> {
        let (method, target) = self.request()?;
        let addresses = [Role::Client, Role::Peer, Role::Forwarded];
        if !addresses.iter().any(|&role| self.has(role)) {
            return Err(NO_CLIENT);
        }
        let (client, peer) = (self.first(&addresses), self.get(Role::Peer));
        if client.split(',').any(|entry| entry.trim().contains(' ')) {
            return Err("its client's field holds more than an address");
        }
        let time = values::time(self.first(&[Role::Time, Role::Date])).or_else(|_| {
            values::time(&format!("{}T{}", self.get(Role::Date), self.get(Role::Time)))
        })?;
        let mut record = Record::new(time, client, method, &target)?;
        if !self.has(Role::Agent) && !logs_agents {
            return Err(NO_USER_AGENT);
        }
        // Otherwise the server has read the forwarding header already.
        let is_peer = !peer.is_empty() && address(peer) == record.client;
        if is_peer {
            record.add_forwarded(self.get(Role::Forwarded));
        }
        record.add_common_headers(
            self.get(Role::Agent),
            self.get(Role::Referer),
            self.get(Role::User),
        );
        for (name, value) in self.headers.iter().filter(|(_, value)| !is_blank(value)) {
            record.add_header(name, value.as_bytes());
        }
        if record.host.is_empty() {
            self.get(Role::Host).clone_into(&mut record.host);
        }
        record.https |= self.get(Role::Scheme).eq_ignore_ascii_case("https");
        record.status = values::status(self.get(Role::Status));
        record.bytes = values::size(self.get(Role::Bytes));
        record.content_type =
            Some(self.get(Role::ContentType)).filter(|kind| !kind.is_empty()).map(str::to_owned);
        let units = [
            (Role::Seconds, 1.0),
            (Role::Milliseconds, 1e-3),
            (Role::Microseconds, 1e-6),
            (Role::Nanoseconds, 1e-9),
            (Role::TimeTaken, if self.get(Role::TimeTaken).contains('.') { 1.0 } else { 1e-3 }),
        ];
        let time = units.iter().find_map(|&(role, unit)| values::duration(self.get(role), unit));
        record.site_time = time.unwrap_or_default();
        Ok(record)
    }

    fn request(&self) -> Result<(&str, Cow<'_, str>), Cause> {
        let (method, target) = match self.get(Role::RequestLine) {
            line if line.contains(' ') => values::request_line(line),
            _ if self.has(Role::Method) => {
                (self.get(Role::Method), self.first(&[Role::Target, Role::RequestLine]))
            }
            line if self.has(Role::RequestLine) => (line, ""),
            _ => return Err(NO_REQUEST),
        };
        Ok(match self.get(Role::Query).trim_start_matches('?') {
            query if query.is_empty() || target.contains('?') => (method, target.into()),
            query => (method, format!("{target}?{query}").into()),
        })
    }
}
