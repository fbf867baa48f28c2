//! Reading a configuration file and the files that it includes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use toml::Spanned;

use super::schema::{File, INCLUDABLE_KEYS, Located};
use super::{Error, Root, Watched};

/// One parsed file.
pub struct Source {
    pub name: String,
    pub folder: PathBuf,
    text: String,
    pub keys: File,
}

impl Source {
    pub fn parse(name: &str, folder: &Path, text: String) -> Result<Self, Error> {
        let keys = toml::from_str(&text).map_err(|error| Error::from_toml(&error, name, &text))?;
        Ok(Self { name: name.to_owned(), folder: folder.to_owned(), text, keys })
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        Error::new(message).at(&self.name, &self.text, span)
    }

    /// Relative paths start at the file that holds them.
    pub fn path(&self, written: &Located) -> PathBuf {
        self.folder.join(&written.get_ref().text)
    }

    /// Reads a file that this one names.
    pub fn read(&self, written: &Located, watched: &mut Watched) -> Result<Vec<u8>, Error> {
        let path = self.path(written);
        watched.read(&path).map_err(|error| self.error(written.span(), unreadable(&path, &error)))
    }

    pub fn read_text(&self, written: &Located, watched: &mut Watched) -> Result<String, Error> {
        Ok(encoding_rs::UTF_8.decode(&self.read(written, watched)?).0.into_owned())
    }

    fn check_includable(&self) -> Result<(), Error> {
        let keys: BTreeMap<Spanned<String>, IgnoredAny> =
            toml::from_str(&self.text).unwrap_or_default();
        match keys.keys().find(|key| !INCLUDABLE_KEYS.contains(&key.get_ref().as_str())) {
            Some(key) => Err(self.error(
                key.span(),
                format!("`{key}` cannot be set in an included file\nmove it to the main configuration file"),
            )),
            None => Ok(()),
        }
    }
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!(
        "cannot read {}: {error}\ncheck the name; a relative path starts at the file that holds it",
        path.display()
    )
}

/// The main file, then what it includes.
pub fn read_all(root: &Root, watched: &mut Watched) -> Result<Vec<Source>, Error> {
    let mut seen = Vec::new();
    let mut sources = vec![match root {
        Root::Text(text) => Source::parse("configuration", Path::new(""), text.clone())?,
        Root::File(path) => {
            seen.extend(path.canonicalize());
            let text = watched.read_text(path).map_err(|error| {
                Error::new(format!(
                    "cannot read {}: {error}\ncheck the name, or write one with `crawlgate init`",
                    path.display()
                ))
            })?;
            parse_file(path, text)?
        }
    }];
    let mut next = 0;
    while let Some(source) = sources.get(next) {
        let mut included = Vec::new();
        for pattern in &source.keys.include {
            for path in matches(source, pattern, watched)? {
                let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
                if !seen.contains(&real_path) {
                    seen.push(real_path);
                    let text = watched.read_text(&path);
                    let text = text
                        .map_err(|error| source.error(pattern.span(), unreadable(&path, &error)))?;
                    included.push(parse_file(&path, text)?);
                }
            }
        }
        included.iter().try_for_each(Source::check_includable)?;
        next += 1;
        sources.splice(next..next, included);
    }
    Ok(sources)
}

fn parse_file(path: &Path, text: String) -> Result<Source, Error> {
    Source::parse(&path.display().to_string(), path.parent().unwrap_or(path), text)
}

/// A plain name must exist; a glob may match nothing yet.
fn matches(
    source: &Source,
    pattern: &Located,
    watched: &mut Watched,
) -> Result<Vec<PathBuf>, Error> {
    let text = &pattern.get_ref().text;
    if !text.contains(['*', '?', '[']) {
        return Ok(vec![source.path(pattern)]);
    }
    glob::Pattern::new(text).map_err(|error| {
        source.error(
            pattern.span(),
            format!("`{text}` is not a glob: {}\nwrite it like \"conf.d/*.toml\"", error.msg),
        )
    })?;
    let folder = glob::Pattern::escape(&source.folder.to_string_lossy());
    Ok(watched.glob(Path::new(&folder).join(text).to_string_lossy().into_owned()))
}
