//! `app`: the built-in profiles, and the user's own.

use std::path::Path;
use std::sync::Arc;

use crate::config::input::{Watched, unreadable};
use crate::config::schema::{AppFile, Error, values};
use crate::engine::policy::App;
use crate::engine::robots::Routes;
use crate::engine::text::suggest;

const BUILT_IN: [(&str, &str); 4] = [
    ("cgit", include_str!("../../../config/apps/cgit.toml")),
    ("gitea", include_str!("../../../config/apps/gitea.toml")),
    ("mediawiki", include_str!("../../../config/apps/mediawiki.toml")),
    ("wordpress", include_str!("../../../config/apps/wordpress.toml")),
];
/// For a `[[site]]` that must not inherit the top level's.
const NONE: &str = "none";

/// The built-in profile with the most signs in a front page's headers and body.
#[cfg(feature = "cli")]
pub fn recognise(page: &str) -> Option<String> {
    let page = page.to_lowercase();
    let scored = built_in().ok()?.into_iter().map(|(name, file)| {
        (file.signs.iter().filter(|sign| page.contains(&sign.to_lowercase())).count(), name)
    });
    scored.filter(|(signs, _)| *signs > 0).max().map(|(_, name)| name.to_owned())
}

/// The profile that `app` or `--app` names. A file of the user's own starts at `folder`.
pub fn load(
    value: &str,
    folder: &Path,
    watched: &mut Watched,
    fail: impl Fn(String) -> Error,
) -> Result<Option<Arc<App>>, Error> {
    let wanted = value.to_lowercase();
    if wanted == NONE {
        return Ok(None);
    }
    if wanted.ends_with(".toml") {
        let path = folder.join(value);
        let text = watched.read_text(&path).map_err(|error| fail(unreadable(&path, &error)))?;
        return Ok(Some(compile(value, &parse(&path.display().to_string(), &text)?)));
    }
    let (profiles, mut known) = (built_in()?, Vec::new());
    for (name, file) in &profiles {
        known.extend([*name].into_iter().chain(file.also.iter().map(String::as_str)));
        if known.contains(&&*wanted) {
            return Ok(Some(compile(name, file)));
        }
    }
    let guess = suggest::closest(value, known.iter().copied());
    Err(fail(format!(
        "there is no profile for `{value}`\n{}choose from: {}, {NONE}, or a file of your own that ends in .toml",
        guess.map_or(String::new(), |name| format!("did you mean `{name}`? ")),
        known.join(", ")
    )))
}

fn built_in() -> Result<Vec<(&'static str, AppFile)>, Error> {
    BUILT_IN.iter().map(|(name, text)| Ok((*name, parse(name, text)?))).collect()
}

fn parse(name: &str, text: &str) -> Result<AppFile, Error> {
    toml::from_str(text).map_err(|error| Error::from_toml(&error, name, text))
}

fn compile(default_name: &str, file: &AppFile) -> Arc<App> {
    Arc::new(App {
        name: file.name.as_deref().unwrap_or(default_name).to_owned(),
        routes: Routes {
            costly: values(&file.costly).map(|pattern| pattern.0).collect(),
            allow: values(&file.allow).map(|pattern| pattern.0).collect(),
            stock: values(&file.stock).map(|pattern| pattern.0).collect(),
        },
        sessions: (!file.sessions.is_empty()).then(|| values(&file.sessions).collect()),
        programs: values(&file.programs).filter(|one| !one.reaches_query()).collect(),
        program_queries: values(&file.programs).filter(|one| one.reaches_query()).collect(),
    })
}
