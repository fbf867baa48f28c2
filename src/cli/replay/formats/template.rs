//! Formats in the syntax of nginx's `log_format`: the user's, and those of some load balancers.

use std::str::FromStr;
use std::sync::LazyLock;

use http::HeaderName;

use super::fields::{Fields, Meaning, Role};
use super::values::{closing_quote, unescape};
use crate::cli::replay::record::{Cause, Record};

const KNOWN: [&str; 6] = [
    // AWS's application load balancer, and its classic one.
    r#"$type $time_iso8601 app/$name $remote_addr $target $in $upstream_header_time $out $status $target_status $received $bytes_sent "$request" "$http_user_agent""#,
    r#"$time_iso8601 $name $remote_addr $target $in $upstream_header_time $out $status $target_status $received $bytes_sent "$request" "$http_user_agent""#,
    // Nginx Proxy Manager's proxy hosts, and its others.
    r#"[$time_local] $cache $upstream_status $status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $ratio] [Sent-to $server] "$http_user_agent" "$http_referer""#,
    r#"[$time_local] $status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $ratio] "$http_user_agent" "$http_referer""#,
    // Istio, and Envoy.
    r#"[$time_iso8601] "$request" $status $flags $details $end "$failure" $received $bytes_sent $total $upstream_service_time "$http_x_forwarded_for" "$http_user_agent" "$id" "$host" "$upstream" $cluster $from $to $remote_addr $name"#,
    r#"[$time_iso8601] "$request" $status $flags $received $bytes_sent $total $upstream_service_time "$http_x_forwarded_for" "$http_user_agent" "$id" "$host""#,
];

/// `None` if the line is in none of the known formats.
pub fn parse_known(line: &str) -> Option<Result<Record, Cause>> {
    #[expect(clippy::expect_used, reason = "tests read each")]
    static TEMPLATES: LazyLock<[Template; 6]> = LazyLock::new(|| {
        KNOWN.map(|format| format.parse().expect("the built-in formats are sound"))
    });
    let (first, rest) = line.split_once(' ')?;
    let candidates = match () {
        () if first.starts_with('[') => &TEMPLATES[2..],
        () if first.ends_with('Z') => &TEMPLATES[1..2],
        () if first.starts_with(['h', 'w', 'g']) && rest.contains("Z app/") => &TEMPLATES[..1],
        () => return None,
    };
    // A line that only looks like one of them has no address in the client's place.
    let is_real = |parsed: &Result<Record, Cause>| match parsed {
        Ok(record) => record.client.is_some() || first.starts_with('['),
        Err(_) => false,
    };
    candidates.iter().filter_map(|template| template.parse(line)).find(is_real)
}

#[derive(Clone)]
pub struct Template {
    start: String,
    variables: Vec<Variable>,
}

#[derive(Clone)]
struct Variable {
    name: String,
    meaning: Option<Meaning>,
    header: Option<HeaderName>,
    /// The text up to the next variable.
    then: String,
}

impl FromStr for Template {
    type Err = String;

    fn from_str(format: &str) -> Result<Self, String> {
        // A directive pasted from nginx.conf has the format in one or more quoted strings.
        let format = match format.trim() {
            pasted if pasted.starts_with("log_format") || pasted.starts_with('\'') => {
                pasted.split('\'').skip(1).step_by(2).collect()
            }
            plain => plain.to_owned(),
        };
        let format = format.replace("\\t", "\t");
        let mut pieces = format.split('$');
        let start = pieces.next().unwrap_or_default().to_owned();
        let variables = pieces.map(Variable::new).collect::<Result<Vec<_>, _>>()?;
        for pair in variables.windows(2) {
            if pair[0].then.is_empty() && pair[0].name != "is_args" && pair[1].opener().is_none() {
                return Err(format!("nothing separates ${} from ${}", pair[0].name, pair[1].name));
            }
        }
        let needs: [(&[Role], &str); 5] = [
            (&[Role::Time], "$time_local, $time_iso8601 or $msec"),
            (&[Role::Client, Role::Peer, Role::Forwarded], "$remote_addr"),
            (&[Role::RequestLine, Role::Target], "$request or $request_uri"),
            (&[Role::RequestLine, Role::Method], "$request or $request_method"),
            (&[Role::Agent], "$http_user_agent"),
        ];
        let roles = || variables.iter().filter_map(|variable| Some(variable.meaning?.role));
        match needs.iter().find(|(any, _)| !roles().any(|role| any.contains(&role))) {
            Some((_, names)) => Err(format!("it needs {names}, as in nginx's log_format")),
            None => Ok(Self { start, variables }),
        }
    }
}

impl Template {
    /// `None` if the line does not fit. More fields may follow those of the format.
    pub fn parse(&self, line: &str) -> Option<Result<Record, Cause>> {
        let (mut rest, mut fields) = (line.strip_prefix(&self.start)?, Fields::default());
        for (index, variable) in self.variables.iter().enumerate() {
            let (value, after) =
                rest.split_at(variable.length(rest, self.variables.get(index + 1))?);
            rest = after.strip_prefix(&variable.then)?;
            match (variable.meaning, &variable.header) {
                (Some(meaning), _) => fields.add(meaning, unescape(value)),
                (None, Some(name)) => fields.headers.push((name.clone(), unescape(value))),
                (None, None) => {}
            }
        }
        Some(fields.record(true))
    }
}

impl Variable {
    /// From what follows a `$`.
    fn new(piece: &str) -> Result<Self, String> {
        let end = piece.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let braced = piece.strip_prefix('{').and_then(|piece| piece.split_once('}'));
        let (name, then) = braced.unwrap_or_else(|| piece.split_at(end.unwrap_or(piece.len())));
        if name.is_empty() {
            return Err("a $ has no name after it".to_owned());
        }
        let header =
            name.strip_prefix("http_").and_then(|name| name.replace('_', "-").parse().ok());
        let meaning = Meaning::of(name);
        Ok(Self { name: name.to_owned(), meaning, header, then: then.to_owned() })
    }

    /// The character that its value starts with, if that is fixed.
    fn opener(&self) -> Option<char> {
        match &*self.name {
            "request_uri" | "uri" => Some('/'),
            "is_args" => Some('?'),
            _ => None,
        }
    }

    /// Of its value, which `text` starts with.
    fn length(&self, text: &str, next: Option<&Self>) -> Option<usize> {
        if self.name == "is_args" {
            return Some(usize::from(text.starts_with('?')));
        } else if self.then.starts_with('"') {
            return closing_quote(text);
        } else if self.then.is_empty() {
            let Some(opener) = next.and_then(Self::opener) else { return Some(text.len()) };
            return Some(text.find([opener, ' ', '"', '\t']).unwrap_or(text.len()));
        }
        let own_spaces = match (&*self.name, &*self.then) {
            ("time_local", " ") => 1,
            ("request", " ") => 2,
            _ => 0,
        };
        // A list goes on after a comma and a space.
        let is_end = |&at: &usize| !(self.then.starts_with(' ') && text[..at].ends_with(','));
        text.match_indices(&self.then).map(|(at, _)| at).filter(is_end).nth(own_spaces)
    }
}
