//! Splitting a URL without normalising it, as a server receives it.

#[derive(Debug, PartialEq)]
pub struct Target {
    pub https: bool,
    /// Empty for a bare path.
    pub authority: String,
    pub path_and_query: String,
}

impl Target {
    pub fn parse(url: &str) -> Result<Self, String> {
        let url = url.split('#').next().unwrap_or_default();
        if url.starts_with('/') {
            return Ok(Self {
                https: false,
                authority: String::new(),
                path_and_query: url.to_owned(),
            });
        }
        let web = |(scheme, _): &(&str, &str)| {
            ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme))
        };
        let (scheme, rest) = url.split_once("://").filter(web).ok_or_else(|| {
            format!("{url:?} is neither a path that starts with / nor a URL that starts with http:// or https://")
        })?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let slash = if rest.starts_with('/') { "" } else { "/" };
        Ok(Self {
            https: scheme.len() == 5,
            authority: authority.to_owned(),
            path_and_query: format!("{slash}{rest}"),
        })
    }
}
