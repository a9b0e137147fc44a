//! The store on SQLite: its files, its format, and the transaction around every change.

mod head;
pub(crate) mod records;
mod tables;

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::Error;
use crate::log::checkpoint::{Checkpoint, PublicKey};
use crate::log::tree::Tree;
use crate::secrets::{Randomness, Secrets};
use head::Head;
pub(crate) use head::rolled_back;

const FORMAT: i32 = 1;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"tlbo");
/// How long a writer waits for another before its events are denied.
const PATIENCE: Duration = Duration::from_secs(10);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) database: PathBuf,
    pub(crate) gaps: PathBuf,
    key: PathBuf,
    head: PathBuf,
}

pub(crate) struct Database {
    connection: Connection,
    secrets: Secrets,
    head: Head,
    /// The last checkpoint that this connection signed or verified, which need not be verified again.
    trusted: Option<(String, Tree)>,
    last_sweep: Option<Instant>,
}

/// One transaction.
pub(crate) struct Transaction<'a> {
    pub(crate) sql: &'a Connection,
    pub(crate) secrets: &'a Secrets,
    /// The log's tree. Only a writer has it.
    tree: Tree,
    randomness: Randomness,
}

impl Files {
    pub(crate) fn new(path: &Path, key_folder: Option<&Path>) -> Self {
        let database = if path.is_dir() { path.join("toolbooth.db") } else { path.to_owned() };
        let secret = key_folder
            .zip(database.file_name())
            .map_or_else(|| database.clone(), |(folder, name)| folder.join(name));
        Self {
            gaps: database.with_added_extension("gaps"),
            key: secret.with_added_extension("key"),
            head: secret.with_added_extension("head"),
            database,
        }
    }
}

impl Database {
    pub(crate) fn open(files: &Files, may_create: bool) -> Result<Self, Error> {
        // Closing any handle on the database drops this process's locks on it, so none may be held meanwhile.
        static CREATION: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let creation = CREATION.lock();
        let path = &files.database;
        if !path.exists() {
            if !may_create {
                return Err(Error::NoStore(path.clone()));
            }
            create_private(path)?;
        }
        drop(creation);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(64);
        if !is_set_up(&connection, path)? {
            set_up(&mut connection, files)?;
        }
        connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")?;
        let secrets = Secrets::new(&read_key(&files.key)?);
        Ok(Self { connection, secrets, head: Head::new(files.head.clone()), trusted: None, last_sweep: None })
    }

    pub(crate) fn public_key(&self) -> PublicKey {
        PublicKey::of(&self.secrets.signing)
    }

    /// The signed head as it stands outside the database.
    pub(crate) fn head(&self) -> Result<Checkpoint, Error> {
        let key = self.public_key();
        self.head.read().and_then(|note| head::verify(&note, &key))
    }

    /// Runs `work` on one unchanging view.
    pub(crate) fn read<T>(
        &mut self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let sql = self.connection.transaction()?;
        work(&Transaction {
            sql: &sql,
            secrets: &self.secrets,
            tree: Tree::default(),
            randomness: Randomness::new()?,
        })
    }

    /// Runs `work` under the write lock, signs what it appended, and commits to disk.
    pub(crate) fn write<T>(
        &mut self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.write_over_head(false, |transaction, _| work(transaction))
    }

    /// With `is_recovery`, a head that the database falls short of is replaced, and `work` is shown it.
    pub(crate) fn write_over_head<T>(
        &mut self,
        is_recovery: bool,
        work: impl FnOnce(&mut Transaction<'_>, Option<String>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let key = self.public_key();
        let sql = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let (note, subtrees) = stored_tree(&sql)?;
        let tree = match self.trusted.take() {
            Some((trusted, tree)) if trusted == note => tree,
            _ => verified_tree(&note, &subtrees, &key)?,
        };
        let abandoned = match self.head.check(&note, &tree, &key) {
            Err(_) if is_recovery => Some(self.head.read().unwrap_or_default()),
            outcome => outcome.map(|()| None)?,
        };

        let size_before = tree.size();
        let mut transaction =
            Transaction { sql: &sql, secrets: &self.secrets, tree, randomness: Randomness::new()? };
        let value = work(&mut transaction, abandoned)?;
        if self.last_sweep.is_none_or(|last| last.elapsed() >= SWEEP_INTERVAL) {
            let is_done = crate::erase::sweep(&mut transaction)?;
            self.last_sweep = is_done.then(Instant::now);
        }
        let tree = transaction.tree;
        let has_grown = tree.size() > size_before;
        let note = if has_grown { Checkpoint::of(&tree).sign(&self.secrets.signing) } else { note };
        if has_grown {
            sql.prepare_cached("UPDATE tree SET checkpoint = ?, subtrees = ?")?
                .execute((&note, tree.as_bytes()))?;
        }
        sql.commit()?;
        // The records are safe, so the verdicts stand. A head that lags is caught up by the next commit.
        let advanced = self.head.advance(&note, tree.size(), is_recovery);
        self.trusted = Some((note, tree));
        if is_recovery { advanced.map(|()| value) } else { Ok(value) }
    }

    /// Empties the write-ahead file, which still holds the pages of what was erased.
    pub(crate) fn scrub(&self) -> Result<(), Error> {
        let is_busy: bool =
            self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if is_busy {
            return Err(Error::BadRequest(
                "erased, but a reader keeps old pages in the journal; run the command again".into(),
            ));
        }
        Ok(())
    }
}

/// Options that create a file which only its owner can read.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).write(true);
    options
}

pub(crate) fn stored_tree(sql: &Connection) -> Result<(String, Vec<u8>), Error> {
    Ok(sql.prepare_cached("SELECT checkpoint, subtrees FROM tree")?.query_one([], |row| row.try_into())?)
}

fn verified_tree(note: &str, subtrees: &[u8], key: &PublicKey) -> Result<Tree, Error> {
    let checkpoint = Checkpoint::verify(note, key);
    let tree = checkpoint
        .and_then(|signed| Tree::from_bytes(signed.size, subtrees).filter(|tree| tree.root() == signed.root));
    tree.ok_or_else(|| {
        Error::Tampered("the log's checkpoint was altered, or the key is another store's".into())
    })
}

fn create_private(path: &Path) -> Result<File, Error> {
    let mut folders = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    let mut create = || {
        path.parent().into_iter().try_for_each(|folder| folders.recursive(true).create(folder))?;
        private_file().open(path)
    };
    create().map_err(Error::at(path))
}

fn is_set_up(connection: &Connection, path: &Path) -> Result<bool, Error> {
    let query =
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match connection.query_one(query, [], |row| <(i32, i32, u32)>::try_from(row)) {
        Ok((APPLICATION_ID, FORMAT, _)) => Ok(true),
        Ok((APPLICATION_ID, found, _)) if found > FORMAT => Err(Error::NewerFormat { found, known: FORMAT }),
        Ok((0, 0, 0)) => Ok(false),
        Err(error) if error.sqlite_error_code() != Some(rusqlite::ErrorCode::NotADatabase) => {
            Err(error.into())
        }
        _ => Err(Error::NotAStore(path.to_owned())),
    }
}

/// The key and the head are on disk before the database counts as set up, so a crash here loses nothing.
fn set_up(connection: &mut Connection, files: &Files) -> Result<(), Error> {
    let mut key_file = create_private(&files.key)?;
    key_file.lock()?;
    if is_set_up(connection, &files.database)? {
        return Ok(());
    }
    if key_file.metadata()?.len() == 0 {
        let key = hex::encode(Randomness::new()?.bytes::<32>()) + "\n";
        key_file
            .write_all(key.as_bytes())
            .and_then(|()| key_file.sync_all())
            .map_err(Error::at(&files.key))?;
    }
    let note = Checkpoint::of(&Tree::default()).sign(&Secrets::new(&read_key(&files.key)?).signing);
    let mut head = create_private(&files.head)?;
    if head.metadata()?.len() == 0 {
        head.write_all(note.as_bytes()).and_then(|()| head.sync_all()).map_err(Error::at(&files.head))?;
    }
    #[cfg(unix)]
    {
        let folder = std::path::absolute(&files.key)?.parent().map(File::open).transpose()?;
        folder.into_iter().try_for_each(|folder| folder.sync_all())?;
        std::fs::set_permissions(&files.database, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    // Changing the journal does not wait for other readers, such as a process that is starting too.
    let started = Instant::now();
    while let Err(busy) = connection.execute_batch("PRAGMA journal_mode = WAL") {
        if busy.sqlite_error_code() != Some(rusqlite::ErrorCode::DatabaseBusy) || started.elapsed() > PATIENCE
        {
            return Err(busy.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let sql = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    sql.execute_batch(include_str!("schema.sql"))?;
    sql.execute("INSERT INTO tree VALUES (?, x'')", [note])?;
    sql.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"))?;
    Ok(sql.commit()?)
}

fn read_key(path: &Path) -> Result<[u8; 32], Error> {
    let text = std::fs::read_to_string(path).map_err(Error::at(path))?;
    hex::FromHex::from_hex(text.trim())
        .map_err(|_| Error::Tampered(format!("{} is not a store's key", path.display())))
}
