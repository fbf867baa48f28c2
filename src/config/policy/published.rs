//! Lists of addresses or keys, from a file or a URL.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::input::{ListRegistry, Source, Watched};
use crate::config::schema::{Error, Located, WebUrl};
use crate::engine::published::{Format, PublishedList};

pub struct Loader<'a> {
    pub registry: &'a ListRegistry,
    pub watched: &'a mut Watched,
    pub offline: bool,
    pub isolated: bool,
    /// The files read so far, which many sites may name.
    pub files: HashMap<(PathBuf, Format), Arc<PublishedList>>,
}

impl Loader<'_> {
    /// A URL that is built in, and so is not fetched offline.
    pub fn built_in(&self, url: &str, format: Format) -> Arc<PublishedList> {
        if self.offline {
            Arc::new(PublishedList::offline(url, format))
        } else {
            self.remote(url, format)
        }
    }

    pub fn remote(&self, url: &str, format: Format) -> Arc<PublishedList> {
        if self.isolated {
            return Arc::new(PublishedList::offline(url, format));
        }
        let mut lists = self.registry.0.lock();
        lists.retain(|_, list| list.strong_count() > 0);
        let known = lists.entry((url.to_owned(), format)).or_default();
        let list = known.upgrade().unwrap_or_else(|| Arc::new(PublishedList::remote(url, format)));
        *known = Arc::downgrade(&list);
        list
    }

    /// A file or URL that the configuration names.
    pub fn named(
        &mut self,
        source: &Source,
        written: &Located,
        format: Format,
    ) -> Result<Arc<PublishedList>, Error> {
        let name = &written.get_ref().text;
        if name.contains("://") {
            let url =
                name.parse::<WebUrl>().map_err(|message| source.error(written.span(), message))?;
            return Ok(self.remote(&url.0, format));
        }
        let file = (source.path(written), format);
        if let Some(list) = self.files.get(&file) {
            return Ok(list.clone());
        }
        let content = format.read(&source.read(written, self.watched)?).map_err(|fault| {
            Error::new(fault.message).at_line(
                &source.path(written).display().to_string(),
                fault.line,
                &fault.text,
            )
        })?;
        Ok(self
            .files
            .entry(file)
            .or_insert(PublishedList::local(name, format, content).into())
            .clone())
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
