//! Turning "a file or a URL" into a list.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::files::Source;
use super::schema::Located;
use super::value::WebUrl;
use super::{Error, Watched};
use crate::engine::published::{Format, PublishedList};

/// ListFetcher by URL. It outlives reloads, so that what was fetched stays.
#[derive(Clone, Debug, Default)]
pub struct Registry(Arc<Mutex<ByUrl>>);

type ByUrl = HashMap<(String, Format), Weak<PublishedList>>;

pub struct Loader<'a> {
    pub registry: &'a Registry,
    pub watched: &'a mut Watched,
    pub offline: bool,
    pub isolated: bool,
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
        let content = format.read(&source.read(written, self.watched)?).map_err(|wrong| {
            Error::new(wrong.message).at_line(
                &source.path(written).display().to_string(),
                wrong.line,
                &wrong.text,
            )
        })?;
        Ok(Arc::new(PublishedList::local(name, format, content)))
    }

    /// As `named`, for evidence: an empty file would make every real crawler an impostor.
    pub fn evidence(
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
