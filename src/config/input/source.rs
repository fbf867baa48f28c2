//! One configuration file, and reading the files that it names.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use super::environment::Environment;
use super::pasted::{self, Lists};
use super::watch::Watched;
use crate::config::schema::{Error, File, INCLUDABLE_KEYS, Located, SiteTable};

/// One parsed file.
pub struct Source {
    pub name: String,
    pub folder: PathBuf,
    text: String,
    pub keys: File,
    /// The variables laid over it, each with where its spans end.
    variables: Vec<(usize, String)>,
    pub ignored_variables: Vec<Error>,
}

impl Source {
    pub fn parse(
        name: &str,
        folder: &Path,
        text: String,
        environment: &Environment,
    ) -> Result<Self, Error> {
        let (settings, ignored_variables) = environment.settings(text.len())?;
        let variables =
            settings.iter().map(|one| (one.padded_line.len(), one.variable.clone())).collect();
        let (name, folder) = (name.to_owned(), folder.to_owned());
        let source =
            Self { name, folder, text, keys: File::default(), variables, ignored_variables };
        let parts = std::cell::LazyCell::new(|| pasted::split(&source.text));
        let read = || {
            let mut table = DeTable::parse(&source.text).or_else(|_| pasted::join(&parts))?;
            for setting in &settings {
                let variable = DeTable::parse(&setting.padded_line)?.into_inner();
                pasted::merge(table.get_mut(), variable, Lists::Replace);
            }
            File::deserialize(Deserializer::from(table))
        };
        let keys = read().map_err(|error| match error.span() {
            Some(span) if source.variable_at(&span).is_some() => {
                source.error(span, error.message())
            }
            _ => Error::from_toml(&error, &source.name, &source.text),
        })?;
        Ok(Self { keys, ..source })
    }

    fn variable_at(&self, span: &Range<usize>) -> Option<&str> {
        let (_, name) = self.variables.iter().find(|(end, _)| span.start < *end)?;
        (span.start > self.text.len()).then_some(name)
    }

    /// A file that is compiled into the program.
    pub fn built_in(name: &str, text: &str) -> Result<Self, Error> {
        Self::parse(name, Path::new(""), text.to_owned(), &Environment::default())
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        match self.variable_at(&span) {
            Some(variable) => Error::new(format!("{variable}: {}", message.into())),
            None => Error::new(message).at(&self.name, &self.text, span),
        }
    }

    /// A path that this file names. A relative one starts at its folder.
    pub fn path(&self, written: &Located) -> PathBuf {
        self.folder.join(&written.text)
    }

    /// Reads a file that this one names.
    pub fn read(&self, written: &Located, watched: &mut Watched) -> Result<Vec<u8>, Error> {
        let path = self.path(written);
        watched.read(&path).map_err(|error| self.error(written.span(), unreadable(&path, &error)))
    }

    pub fn read_text(&self, written: &Located, watched: &mut Watched) -> Result<String, Error> {
        Ok(encoding_rs::UTF_8.decode(&self.read(written, watched)?).0.into_owned())
    }

    pub fn check_includable(&self) -> Result<(), Error> {
        let keys: BTreeMap<Spanned<String>, IgnoredAny> = toml::from_str(&self.text)
            .or_else(|_| toml::from_str(&pasted::split(&self.text)[0]))
            .unwrap_or_default();
        match keys.keys().find(|key| !INCLUDABLE_KEYS.contains(&key.get_ref().as_str())) {
            Some(key) => Err(self.error(
                key.span(),
                format!("`{key}` cannot be set in an included file\nmove it to the main configuration file"),
            )),
            None => Ok(()),
        }
    }
}

/// Every `[[site]]`, in the order of the files.
pub fn site_tables(sources: &[Source]) -> impl Iterator<Item = (&Source, &Spanned<SiteTable>)> {
    sources.iter().flat_map(|source| source.keys.site.iter().map(move |site| (source, site)))
}

/// The message for a named file that cannot be read.
pub fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!(
        "cannot read {}: {error}\ncheck the name; a relative path starts at the file that holds it",
        path.display()
    )
}
