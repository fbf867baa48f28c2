//! Reading a configuration file and the files that it includes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::input::{Environment, LoadOptions, Root, Source, Watched, unreadable};
use crate::config::schema::{Error, Located};

/// The main file, then what it includes.
pub fn read_all(options: &LoadOptions, watched: &mut Watched) -> Result<Vec<Source>, Error> {
    let mut seen = HashSet::new();
    let mut sources = vec![match &options.root {
        Root::Text(text) => {
            Source::parse("configuration", Path::new(""), text.clone(), &options.environment)?
        }
        Root::File(path) => {
            seen.extend(path.canonicalize());
            let text = watched.read_text(path).map_err(|error| {
                Error::new(format!(
                    "cannot read {}: {error}\ncheck the name, or write one with `crawlgate init`",
                    path.display()
                ))
            })?;
            parse_file(path, text, &options.environment)?
        }
    }];
    let mut next = 0;
    while let Some(source) = sources.get(next) {
        let mut included = Vec::new();
        for pattern in &source.keys.include {
            for path in matches(source, pattern, watched)? {
                let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
                if seen.insert(real_path) {
                    let text = watched.read_text(&path);
                    let text = text
                        .map_err(|error| source.error(pattern.span(), unreadable(&path, &error)))?;
                    included.push(parse_file(&path, text, &Environment::default())?);
                }
            }
        }
        included.iter().try_for_each(Source::check_includable)?;
        next += 1;
        sources.splice(next..next, included);
    }
    Ok(sources)
}

fn parse_file(path: &Path, text: String, environment: &Environment) -> Result<Source, Error> {
    Source::parse(&path.display().to_string(), path.parent().unwrap_or(path), text, environment)
}

/// The files that an `include` names. A plain name must exist; a glob may match nothing yet.
fn matches(
    source: &Source,
    pattern: &Located,
    watched: &mut Watched,
) -> Result<Vec<PathBuf>, Error> {
    let text = &pattern.text;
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
