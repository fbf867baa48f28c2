//! lol_html as a filter.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use lol_html::send::{HtmlRewriter, Settings};
use lol_html::{AsciiCompatibleEncoding, MemorySettings};
use parking_lot::Mutex;

use super::stream::Filter;

/// For one tag, with its inline images, plus the stack of open elements.
const MAX_MEMORY: usize = 16 << 20;

type Sink = Box<dyn FnMut(&[u8]) + Send>;

pub struct Html {
    rewriter: HtmlRewriter<'static, Sink>,
    output: Arc<Mutex<Vec<u8>>>,
}

impl Html {
    /// Reads every page as windows-1252, which maps each byte to a character and back. Markup is
    /// ASCII, so it is found in any compatible charset, and no other byte changes.
    pub fn new(mut settings: Settings<'static, 'static>) -> Self {
        if let Some(encoding) = AsciiCompatibleEncoding::new(encoding_rs::WINDOWS_1252) {
            settings = settings.with_encoding(encoding);
        }
        let memory = MemorySettings::new().with_max_allowed_memory_usage(MAX_MEMORY);
        let settings = settings.with_strict(false).with_memory_settings(memory);
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let written = output.clone();
        let sink: Sink = Box::new(move |chunk| written.lock().extend_from_slice(chunk));
        Self { rewriter: HtmlRewriter::new(settings, sink), output }
    }
}

impl Filter for Html {
    fn write(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        self.rewriter.write(&chunk).map_err(io::Error::other)?;
        Ok(std::mem::take(&mut *self.output.lock()).into())
    }

    fn finish(self) -> io::Result<Bytes> {
        self.rewriter.end().map_err(io::Error::other)?;
        Ok(std::mem::take(&mut *self.output.lock()).into())
    }
}
