//! The decision log. A thread of its own writes it, and lines that find its queue full are dropped.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use super::Throttle;
use super::entry::Entry;
use crate::clock;
use crate::engine::policy::{Format, Options};

/// Lines that may wait to be written. Further ones are dropped and counted.
const QUEUE: usize = 4096;
const BATCH: usize = 256;
/// How long a log that cannot be written may hold up the exit.
const FLUSH_TIME: Duration = Duration::from_secs(3);

enum Message {
    Line(Box<Entry>),
    /// Dropped once all before it is written.
    Flush(#[allow(dead_code, reason = "its drop is the signal")] mpsc::Sender<()>),
}

pub struct Sink(SyncSender<Message>);

impl Sink {
    pub fn start(options: &Options) -> io::Result<Self> {
        options.file.as_deref().map(open).transpose()?;
        let ((sender, receiver), options) = (mpsc::sync_channel(QUEUE), options.clone());
        std::thread::Builder::new()
            .name("crawlgate-log".into())
            .spawn(move || write_all(&receiver, &options))?;
        Ok(Self(sender))
    }

    pub fn try_send(&self, entry: Entry) -> bool {
        self.0.try_send(Message::Line(Box::new(entry))).is_ok()
    }

    /// Waits until all that is queued is written, for up to `FLUSH_TIME`.
    pub fn flush(&self) {
        let ((marker, written), queue) = (mpsc::channel(), self.0.clone());
        // A full queue blocks its sender, with no timeout.
        let _ = std::thread::Builder::new().spawn(move || drop(queue.send(Message::Flush(marker))));
        let _ = written.recv_timeout(FLUSH_TIME);
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

fn write_all(queue: &Receiver<Message>, options: &Options) {
    let error_throttle = Throttle::new(Duration::from_secs(60), 1);
    while let Ok(first) = queue.recv() {
        let batch: Vec<_> = std::iter::once(first).chain(queue.try_iter().take(BATCH)).collect();
        let line = |message: &Message| match (message, options.format) {
            (Message::Line(entry), Format::Text) => entry.to_text() + "\n",
            (Message::Line(entry), Format::Json) => entry.to_json() + "\n",
            (Message::Flush(_), _) => String::new(),
        };
        let text: String = batch.iter().map(line).collect();
        // Opened anew for each batch, so that rotating the file needs no signal.
        let written = match &options.file {
            Some(path) => open(path).and_then(|mut file| file.write_all(text.as_bytes())),
            None => io::stderr().write_all(text.as_bytes()),
        };
        if let Err(error) = written
            && error_throttle.admits(clock::now())
        {
            tracing::error!("decisions are being lost, since the log cannot be written: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flush_waits_for_a_full_queue() {
        // Without room, the queue is full for as long as nobody receives.
        let (sender, queue) = mpsc::sync_channel(0);
        let flushing = std::thread::spawn(move || Sink(sender).flush());
        let marker = std::iter::repeat_with(|| queue.try_recv())
            .find(|received| !matches!(received, Err(mpsc::TryRecvError::Empty)));
        assert!(matches!(marker, Some(Ok(Message::Flush(_)))));
        drop(marker);
        flushing.join().unwrap();
    }
}
