//! Lists of addresses or keys, from a file or a URL.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::input::{LoadOptions, Source, Watched};
use crate::config::schema::{Error, Located, WebUrl};
use crate::engine::published::{Format, PublishedList};

pub struct Loader<'a> {
    pub options: &'a LoadOptions,
    pub watched: &'a mut Watched,
    pub offline: bool,
    /// The files read so far, which many sites may name.
    pub files: HashMap<(PathBuf, Format), Arc<PublishedList>>,
}

impl Loader<'_> {
    /// One that is built in is not fetched offline.
    pub fn remote(&self, url: &str, format: Format, is_built_in: bool) -> Arc<PublishedList> {
        match self.options.isolated || (is_built_in && self.offline) {
            true => Arc::new(PublishedList::offline(url, format)),
            false => self.options.list(url, format),
        }
    }

    /// A file or URL that the configuration names.
    pub fn named(
        &mut self,
        source: &Source,
        written: &Located,
        format: Format,
    ) -> Result<Arc<PublishedList>, Error> {
        let name = &written.text;
        if name.contains("://") {
            let url =
                name.parse::<WebUrl>().map_err(|message| source.error(written.span(), message))?;
            return Ok(self.remote(&url.0, format, false));
        }
        let file = (source.path(written), format);
        if let Some(list) = self.files.get(&file) {
            return Ok(list.clone());
        }
        let content = format.read(&source.read(written, self.watched)?).map_err(|fault| {
            Error::new(fault.message).at_line(&file.0.to_string_lossy(), fault.line, &fault.text)
        })?;
        let list = Arc::new(PublishedList::local(name, format, content));
        self.files.insert(file, list.clone());
        Ok(list)
    }

    /// As `named`, but not empty: an empty file would make every real crawler an impostor.
    pub fn for_verification(
        &mut self,
        source: &Source,
        written: &Located,
        format: Format,
    ) -> Result<Arc<PublishedList>, Error> {
        let list = self.named(source, written, format)?;
        if list.snapshot.load().as_ref().is_some_and(|snapshot| snapshot.content.len() == 0) {
            let message =
                format!("{} lists nothing\ndownload it again, or remove this line", list.name);
            return Err(source.error(written.span(), message));
        }
        Ok(list)
    }
}
