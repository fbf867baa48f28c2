//! One stored refusal, and what would let its visitor in.

use std::net::IpAddr;

use serde::Serialize;

use crate::engine::net::networks;

#[derive(Serialize)]
pub struct Decision {
    /// As in the JSON log.
    #[serde(flatten)]
    pub entry: serde_json::Map<String, serde_json::Value>,
    pub remedy: Option<Remedy>,
}

#[derive(Serialize)]
pub struct Remedy {
    pub advice: String,
    /// For the end of the configuration or the blocklist, whatever they hold.
    pub lines: String,
}

impl Decision {
    pub fn new(json: &str) -> Option<Self> {
        let mut decision = Self { entry: serde_json::from_str(json).ok()?, remedy: None };
        decision.remedy = decision.find_remedy();
        Some(decision)
    }

    pub fn text(&self, key: &str) -> &str {
        self.entry.get(key).and_then(|value| value.as_str()).unwrap_or_default()
    }

    fn find_remedy(&self) -> Option<Remedy> {
        let remedy = |advice: &str, table: &str, key: &str, value: &str| Remedy {
            advice: advice.to_owned(),
            lines: format!("[{table}]\n{key} = [{}]", toml::Value::from(value)),
        };
        let (name, client) = (self.text("crawler"), self.text("client").parse::<IpAddr>().ok()?);
        let is_catalogued = !name.is_empty() && self.text("class") != "crawler";
        let lists = ["[block] classes", "[block] agent_files"];
        if is_catalogued && lists.iter().any(|list| self.text("reason").starts_with(list)) {
            let advice = "This excuses the crawler from blocked classes and files of names.";
            return Some(remedy(advice, "block", "except", name));
        }
        let mut advice = "This lets the address past every check.".to_owned();
        if !networks::is_public(client) {
            advice +=
                " It is private or a CDN's, so if it is a proxy's, set `trusted_proxies` instead.";
        }
        let length = if client.is_ipv6() { "/64" } else { "" };
        Some(remedy(&advice, "allow", "ips", &format!("{}{length}", networks::host_prefix(client))))
    }
}
