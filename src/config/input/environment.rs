//! Settings from `CRAWLGATE_KEY` and `CRAWLGATE_TABLE__KEY`.
//!
//! Each becomes a line of TOML that is laid over the main file. The schema itself is asked for a
//! key's type, so a new key needs nothing here.

use toml::Value;

use crate::config::schema::{Error, File};

const PREFIX: &str = "CRAWLGATE_";
/// What a gate passes to its successor.
const INTERNAL: &str = "CRAWLGATE_HANDOVER";

/// Variables by name. They may hold secrets, so `Debug` shows only the names.
#[derive(Clone, Default)]
pub struct Environment(Vec<(String, String)>);

/// A variable as a line of TOML.
pub struct Setting {
    pub variable: String,
    /// Starts with as many spaces as there is text before it, so that a span tells where it is from.
    pub padded_line: String,
}

impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

impl Environment {
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "the layer reads no variables"))]
    pub fn of_process() -> Self {
        let mut variables: Vec<_> = std::env::vars_os()
            .map(|(name, text)| {
                (name.to_string_lossy().into_owned(), text.to_string_lossy().into_owned())
            })
            .filter(|(name, _)| name.starts_with(PREFIX) && !name.starts_with(INTERNAL))
            .collect();
        variables.sort();
        Self(variables)
    }

    /// The settings, placed after `offset` bytes, and a warning for each name that is none.
    pub fn settings(&self, mut offset: usize) -> Result<(Vec<Setting>, Vec<Error>), Error> {
        let (mut settings, mut ignored) = (Vec::new(), Vec::new());
        for (variable, text) in &self.0 {
            let name = variable.strip_prefix(PREFIX).unwrap_or(variable).to_lowercase();
            let key: Vec<_> = name.split("__").map(|part| Value::from(part).to_string()).collect();
            match line(&key.join("."), text.trim()) {
                Ok(line) => {
                    let padded_line = format!("{} {line}", " ".repeat(offset));
                    offset = padded_line.len();
                    settings.push(Setting { variable: variable.clone(), padded_line });
                }
                Err(Fault::Unknown) => ignored.push(Error::new(format!(
                    "{variable} is no setting, and is ignored\nwrite a key as CRAWLGATE_KEY, and a table's as CRAWLGATE_TABLE__KEY"
                ))),
                // Compose passes on an unset variable as an empty one.
                Err(Fault::Value(_)) if text.trim().is_empty() => {}
                Err(Fault::Value(message)) => return Err(Error::new(format!("{variable}: {message}"))),
            }
        }
        Ok((settings, ignored))
    }
}

enum Fault {
    Unknown,
    Value(String),
}

/// Tries the value as text, and then as what the schema asked for instead.
fn line(key: &str, text: &str) -> Result<String, Fault> {
    let attempt = |value: Value| {
        let line = format!("{key} = {value}");
        match toml::from_str::<File>(&line) {
            // The file or another variable may have the table's other keys.
            Err(error) if !error.message().starts_with("missing field") => {
                Err(error.message().to_owned())
            }
            _ => Ok(line),
        }
    };
    let wanted = |message: &str| {
        Some(message.strip_prefix("invalid type")?.rsplit_once(", expected ")?.1.to_owned())
    };
    let is_table = |wanted: &str| wanted.starts_with("struct") || wanted.contains("map");
    let wrong = |expected: &str| Fault::Value(format!("this is not {expected}"));
    let outcome = attempt(text.into());
    let outcome = match outcome.as_ref().err().and_then(|message| wanted(message)).as_deref() {
        None => outcome,
        Some(wanted) if is_table(wanted) => return Err(Fault::Unknown),
        Some("a boolean") => attempt(match text.to_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => true.into(),
            "false" | "0" | "no" | "off" => false.into(),
            _ => return Err(wrong("true or false")),
        }),
        Some(wanted) if wanted.starts_with("a sequence") => {
            if text.starts_with("[\"") || text.starts_with("['") {
                return Err(wrong(
                    "a plain list\nput commas between the entries, without brackets or quotes",
                ));
            }
            let entries = text.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty());
            attempt(entries.collect::<Vec<_>>().into())
        }
        Some(_) => attempt(text.parse::<i64>().map_err(|_| wrong("a whole number"))?.into()),
    };
    // What is still of the wrong type is a list of tables, or a table below a plain key.
    outcome.map_err(|message| {
        match message.starts_with("unknown field") || wanted(&message).is_some() {
            true => Fault::Unknown,
            false => Fault::Value(message),
        }
    })
}
