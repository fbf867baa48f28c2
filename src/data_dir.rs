//! `data_dir`: the folder for what outlives a restart.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

/// The first line of each file is `crawlgate NAME VERSION CHECKSUM`.
const MAGIC: &str = "crawlgate";

/// Clones share the files that `mend` looks after.
#[derive(Clone)]
pub struct DataDir(PathBuf, Arc<Mutex<BTreeMap<String, Kept>>>);

/// A small file, as it should be on disk.
struct Kept {
    bytes: Vec<u8>,
    /// Whether a file that is there is older. If not, it stays: it may be another process's.
    replaces: bool,
    is_failing: bool,
}

/// A file in the folder, and the version of its format.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub name: &'a str,
    pub version: u32,
}

impl DataDir {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned(), Arc::default())
    }

    /// Creates the folder if it is missing, for its owner alone.
    pub fn make(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// `None` if the file is missing, or so damaged that it has been set aside. A file that cannot be
    /// read, or that a later release wrote, is an error, and should then not be replaced.
    /// `mend` puts back what has been read.
    pub fn read<T>(
        &self,
        file: Stored,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> io::Result<Option<T>> {
        self.read_any(file, |version, body| {
            let parsed = (version == file.version).then(|| parse(body))??;
            let kept = Kept::new(file, body, false);
            // What waits to be written is newer.
            let mut files = self.1.lock();
            if !files.get(file.name).is_some_and(|kept| kept.replaces) {
                files.insert(file.name.to_owned(), kept);
            }
            Some(parsed)
        })
    }

    /// As `read`, for a file that has had earlier formats. `parse` is told which it has. No copy is kept.
    pub fn read_any<T>(
        &self,
        file: Stored,
        parse: impl FnOnce(u32, &[u8]) -> Option<T>,
    ) -> io::Result<Option<T>> {
        let bytes = match fs::read(self.path(file.name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let (line, body) = bytes.split_at(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
        let line = String::from_utf8_lossy(line);
        let version =
            line.strip_prefix(MAGIC).and_then(|rest| rest.split(' ').nth(2)?.parse().ok());
        if version > Some(file.version) {
            return Err(io::Error::other("a later version of crawlgate wrote it"));
        }
        let version =
            version.filter(|&version| line == first_line(Stored { version, ..file }, body));
        let parsed = version.and_then(|version| parse(version, body));
        if parsed.is_none() {
            self.set_aside(file.name)?;
        }
        Ok(parsed)
    }

    pub fn set_aside(&self, name: &str) -> io::Result<PathBuf> {
        let aside = self.path(&format!("{name}.damaged-{}", crate::clock::time_of_day().seconds()));
        fs::rename(self.path(name), &aside)?;
        tracing::warn!("{name} is damaged, and is set aside as {}", aside.display());
        Ok(aside)
    }

    /// Deletes the files of this name that were set aside before this second.
    #[cfg(feature = "history")]
    pub fn forget_damaged(&self, name: &str, before: u64) {
        for file in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let second = |own: &str| {
                own.strip_prefix(name)?
                    .strip_prefix(".damaged-")?
                    .split('-')
                    .next()?
                    .parse::<u64>()
                    .ok()
            };
            if file.file_name().to_str().and_then(second).is_some_and(|second| second < before) {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    /// Replaces a file atomically. A failure is logged, and `mend` tries again.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub fn write(&self, file: Stored, body: &[u8]) -> io::Result<()> {
        self.keep(file.name, Kept::new(file, body, true))
    }

    /// As `write`, but leaves a file that is there already.
    pub fn create(&self, file: Stored, body: &[u8]) -> io::Result<()> {
        self.keep(file.name, Kept::new(file, body, false))
    }

    /// As `write`, but only once, for a large file that is soon written anew.
    pub fn write_once(&self, file: Stored, body: &[u8]) -> io::Result<()> {
        self.put(file.name, &Kept::new(file, body, true))
    }

    /// Writes the files that could not be written or have been deleted. It blocks.
    pub fn mend(&self) {
        for (name, kept) in self.1.lock().iter_mut() {
            if (kept.replaces || !self.path(name).exists()) && self.settle(name, kept).is_ok() {
                tracing::warn!("{name} was missing from data_dir, and is written now");
            }
        }
    }

    /// Leaves the files to another process.
    pub fn stop_mending(&self) {
        self.1.lock().clear();
    }

    fn keep(&self, name: &str, kept: Kept) -> io::Result<()> {
        let mut files = self.1.lock();
        files.remove(name);
        self.settle(name, files.entry(name.to_owned()).or_insert(kept))
    }

    fn settle(&self, name: &str, kept: &mut Kept) -> io::Result<()> {
        let written = self.put(name, kept);
        if let (Err(error), false) = (&written, kept.is_failing) {
            tracing::warn!("cannot write {name} in data_dir yet, so a restart loses it: {error}");
        }
        kept.is_failing = written.is_err();
        kept.replaces &= kept.is_failing;
        written
    }

    /// Only the file's owner can read it.
    fn put(&self, name: &str, kept: &Kept) -> io::Result<()> {
        self.make()?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(&kept.bytes)?;
        draft.as_file().sync_all()?;
        let path = self.path(name);
        match if kept.replaces { draft.persist(path) } else { draft.persist_noclobber(path) } {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        }
    }
}

impl Kept {
    fn new(file: Stored, body: &[u8], replaces: bool) -> Self {
        let bytes = [first_line(file, body).as_bytes(), body].concat();
        Self { bytes, replaces, is_failing: false }
    }
}

impl std::fmt::Debug for DataDir {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

fn first_line(Stored { name, version }: Stored, body: &[u8]) -> String {
    format!("{MAGIC} {name} {version} {:08x}\n", crc32fast::hash(body))
}
