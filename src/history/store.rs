//! The SQLite file: opening it, its schema, and rescuing what a damaged one still holds.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params_from_iter};

pub use super::summary::DAY;
use crate::data_dir::DataDir;

pub const FILE: &str = "history.sqlite";

/// Totals are stored at each of these steps in seconds, so that a long span needs few rows.
pub const MINUTE: u64 = 60;
pub const HOUR: u64 = 3600;
/// How long the two finer steps are kept.
pub const MINUTES_KEPT: u64 = DAY + HOUR;
pub const HOURS_KEPT: u64 = 9 * DAY;
/// The step of a siege's totals, whose time is its start.
pub const SIEGE: u64 = 0;

/// `user_version` is the number of these that have been applied. Add to them; never change one.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];
/// Another process may be writing during an upgrade.
const BUSY_TIMEOUT: Duration = Duration::from_millis(700);

pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The files beside the database while it is open.
const LOGS: [&str; 2] = ["-wal", "-shm"];

/// The connection, and the `inodes` that it writes to.
pub struct Store(pub(super) Connection, Vec<u64>);

impl Store {
    pub fn in_memory() -> Result<Self, Error> {
        Self::migrated(Connection::open_in_memory()?)
    }

    pub fn open(folder: &DataDir) -> Result<Self, Error> {
        folder.make()?;
        let (path, lock) = (folder.path(FILE), lock(folder)?);
        if !path.exists() {
            // Another process may still have a deleted file's logs open.
            LOGS.iter().for_each(|log| _ = fs::remove_file(with_ending(&path, log)));
        }
        let opened = Self::open_file(&path);
        drop(lock);
        match opened {
            Err(error) if error.downcast_ref().is_some_and(is_damage) => Self::rescue(folder),
            other => other,
        }
    }

    /// Whether the files that it writes to have been deleted, moved or replaced.
    pub fn is_adrift(&self, folder: &DataDir) -> bool {
        self.1.is_empty() || self.1 != inodes(&folder.path(FILE))
    }

    /// Empties the log into the file, which only then shrinks.
    pub fn checkpoint(&self) -> rusqlite::Result<()> {
        self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
    }

    /// For a command, beside a gate that may be running. It changes nothing.
    pub fn read<T>(
        path: &Path,
        query: impl FnOnce(&Self) -> rusqlite::Result<T>,
    ) -> Result<T, String> {
        Self::open_to_read(path).and_then(|store| Ok(query(&store)?)).map_err(|error| {
            let cause = match error.downcast_ref() {
                Some(error) if is_damage(error) => {
                    "it is damaged\nthe gate salvages it on meeting the damage; or delete it to begin anew".into()
                }
                None if !error.is::<std::io::Error>() => error.to_string(),
                _ => format!("{error}\nuse the gate's configuration (-c) and user, or set `data_dir` to its folder"),
            };
            format!("cannot read {}: {cause}", path.display())
        })
    }

    fn open_to_read(path: &Path) -> Result<Self, Error> {
        // For a plain word on a missing or forbidden file.
        fs::File::open(path)?;
        // Only a connection that may write removes the log files that it makes.
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.pragma_update(None, "query_only", true)?;
        if version(&connection)? == 0 {
            Err("it is empty of history\nthe gate's log tells if it cannot write there")?;
        }
        Ok(Self(connection, Vec::new()))
    }

    fn open_file(path: &Path) -> Result<Self, Error> {
        // SQLite would let others read a new file. Opening one that it has open would drop its locks.
        let _ = private().create_new(true).open(path);
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        version(&connection)?;
        connection.execute_batch(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA journal_size_limit = 1000000; PRAGMA wal_autocheckpoint = 250; PRAGMA secure_delete = ON;",
        )?;
        Ok(Self(Self::migrated(connection)?.0, inodes(path)))
    }

    fn migrated(mut connection: Connection) -> Result<Self, Error> {
        if version(&connection)? < MIGRATIONS.len() {
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for migration in &MIGRATIONS[version(&change)?..] {
                change.execute_batch(migration)?;
            }
            change.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
            change.commit()?;
        }
        Ok(Self(connection, Vec::new()))
    }

    /// Replaces the file with one of the rows that can still be read from either end, and sets it aside.
    pub fn rescue(folder: &DataDir) -> Result<Self, Error> {
        let (path, _lock) = (folder.path(FILE), lock(folder)?);
        // Another process may have been here first.
        if let Ok(store) = Self::open_file(&path)
            && store.0.pragma_query_value(None, "quick_check", |row| row.get(0))
                == Ok("ok".to_owned())
        {
            return Ok(store);
        }
        let draft = tempfile::NamedTempFile::new_in(folder.path(""))?.into_temp_path();
        {
            let (old, mut new) = (Connection::open(&path)?, Self::open_file(&draft)?);
            // This lets SQLite read a file that is shorter than its header says.
            let _ = old.pragma_update(None, "writable_schema", true);
            let change = new.0.transaction()?;
            let keys = ["step DESC, time DESC", "start DESC", "reference DESC"];
            for (table, key) in ["totals", "sieges", "decisions"].into_iter().zip(keys) {
                copy(&old, &change, table, &key.replace("DESC", "ASC"))?;
                copy(&old, &change, table, key)?;
            }
            change.commit()?;
            new.0.execute_batch("PRAGMA journal_mode = DELETE")?;
        }
        let aside = folder.set_aside(FILE)?;
        for log in LOGS {
            let _ = fs::rename(with_ending(&path, log), with_ending(&aside, log));
        }
        draft.persist(&path)?;
        Self::open_file(&path)
    }
}

/// For writing a file that only its owner can open.
fn private() -> fs::OpenOptions {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).to_owned()
}

/// Keeps other processes from making or replacing the file. Whoever can open it can hold up a start.
fn lock(folder: &DataDir) -> std::io::Result<fs::File> {
    let file = private().create(true).open(folder.path("history.lock"))?;
    file.lock().map(|()| file)
}

/// Of the file and its logs, up to the first that is missing. Only Unix lets an open file be replaced.
fn inodes(path: &Path) -> Vec<u64> {
    #[cfg(unix)]
    let inode = |file| std::os::unix::fs::MetadataExt::ino(&file);
    #[cfg(not(unix))]
    let inode = |_| 0;
    let file = |ending| fs::metadata(with_ending(path, ending)).ok();
    [""].into_iter().chain(LOGS).map_while(file).map(inode).collect()
}

fn with_ending(path: &Path, ending: &str) -> OsString {
    [path.as_os_str(), ending.as_ref()].into_iter().collect()
}

/// Copies rows up to the first that cannot be read. Only a failed write is an error.
fn copy(old: &Connection, new: &Connection, table: &str, order: &str) -> rusqlite::Result<()> {
    let Ok(mut select) = old.prepare(&format!("SELECT * FROM {table} ORDER BY {order}")) else {
        return Ok(());
    };
    let columns = select.column_count();
    let insert = format!("INSERT OR IGNORE INTO {table} VALUES ({})", vec!["?"; columns].join(","));
    let Ok(mut insert) = new.prepare(&insert) else { return Ok(()) };
    let read = |row: &rusqlite::Row| {
        (0..columns).map(|column| row.get(column)).collect::<Result<Vec<Value>, _>>()
    };
    let mut rows = select.query_map([], read)?.map_while(Result::ok);
    rows.try_for_each(|values| insert.execute(params_from_iter(values)).map(drop))
}

fn version(connection: &Connection) -> Result<usize, Error> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    match version as usize {
        known if known <= MIGRATIONS.len() => Ok(known),
        _ => Err("a later version of crawlgate wrote it".into()),
    }
}

pub fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// SQLite's integers are signed.
pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub fn number(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(|number: i64| number.max(0) as u64)
}
