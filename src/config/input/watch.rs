//! Noticing edits. Polling sees replaced files and swapped symlinks, which watchers miss.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    real_path: PathBuf,
    length: u64,
    modified: Option<SystemTime>,
}

/// The files and globs that a configuration was made from, as they were when read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Watched {
    files: Vec<(PathBuf, Option<Stamp>)>,
    globs: Vec<(String, Vec<PathBuf>)>,
}

impl Watched {
    pub fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_up_to(path, usize::MAX)
    }

    /// Stops one byte past the limit, which shows that there was more.
    pub fn read_up_to(&mut self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        self.files.push((path.to_owned(), stamp(path)));
        let (file, limit) = (fs::File::open(path)?, (limit as u64).saturating_add(1));
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(file.metadata()?.len().min(limit) as usize)?;
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn read_text(&mut self, path: &Path) -> io::Result<String> {
        Ok(encoding_rs::UTF_8.decode(&self.read(path)?).0.into_owned())
    }

    pub fn glob(&mut self, pattern: String) -> Vec<PathBuf> {
        let found = expand(&pattern);
        self.globs.push((pattern, found.clone()));
        found
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The same files as they are now.
    pub fn now(&self) -> Self {
        Self {
            files: self.files.iter().map(|(path, _)| (path.clone(), stamp(path))).collect(),
            globs: self
                .globs
                .iter()
                .map(|(pattern, _)| (pattern.clone(), expand(pattern)))
                .collect(),
        }
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    Some(Stamp {
        real_path: fs::canonicalize(path).ok()?,
        length: metadata.len(),
        modified: metadata.modified().ok(),
    })
}

/// Hidden files are skipped: editors and Kubernetes keep their own beside ours.
fn expand(pattern: &str) -> Vec<PathBuf> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(pattern, options)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|path| path.is_file())
        .collect()
}
