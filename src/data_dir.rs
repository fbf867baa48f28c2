//! `data_dir`: the folder for what outlives a restart.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// The first line of each file is `crawlgate NAME VERSION CHECKSUM`.
const MAGIC: &str = "crawlgate";

#[derive(Clone, Debug, PartialEq)]
pub struct DataDir(PathBuf);

/// A file in the folder, and the version of its format.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub name: &'a str,
    pub version: u32,
}

impl DataDir {
    /// Creates the folder, for its owner alone.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path)?;
        Ok(Self(path.to_owned()))
    }

    pub fn check_writable(&self) -> io::Result<()> {
        tempfile::tempfile_in(&self.0).map(drop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// `None` if the file is missing, or so damaged that it has been set aside. A file that cannot be
    /// read, or that a later release wrote, is an error, and should then not be replaced.
    pub fn read<T>(
        &self,
        file: Stored,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> io::Result<Option<T>> {
        self.read_any(file, |version, body| (version == file.version).then(|| parse(body))?)
    }

    /// As `read`, for a file that has had earlier formats. `parse` is told which it has.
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
        let aside = self.path(&format!("{name}.damaged-{}", crate::clock::now().seconds()));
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

    /// Replaces a file atomically. Only its owner can read it.
    pub fn write(&self, file: Stored, body: &[u8]) -> io::Result<()> {
        self.draft(file, body)?.persist(self.path(file.name))?;
        Ok(())
    }

    /// As `write`, but keeps a file that is there already, such as another process's.
    pub fn create(&self, file: Stored, body: &[u8]) -> io::Result<()> {
        match self.draft(file, body)?.persist_noclobber(self.path(file.name)) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        }
    }

    fn draft(&self, file: Stored, body: &[u8]) -> io::Result<tempfile::NamedTempFile> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(first_line(file, body).as_bytes())?;
        draft.write_all(body)?;
        draft.as_file().sync_all()?;
        Ok(draft)
    }
}

fn first_line(Stored { name, version }: Stored, body: &[u8]) -> String {
    format!("{MAGIC} {name} {version} {:08x}\n", crc32fast::hash(body))
}
