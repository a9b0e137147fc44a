//! Setting up a new SQLite store, and migrating an older one. Each is one transaction, so a crash loses nothing.

use std::path::Path;
use std::time::{Duration, Instant};

use super::Sqlite;
use crate::db::sql::{Row, Sql};
use crate::db::{FORMAT, PATIENCE, chains, records};
use crate::files::{self, Files};
use crate::log::index::{self, BLOCK};
use crate::secrets::Secrets;
use crate::statistics::Counts;
use crate::{Error, Header};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"tlbo");
const SCHEMA: &str = include_str!("schema.sql");

pub(super) fn bring_up_to_date(sqlite: &Sqlite, path: &Path, files: &Files) -> Result<(), Error> {
    let found = format_of(sqlite, path)?;
    if found == FORMAT {
        return Ok(());
    }
    // Processes that start together take turns here, however long the first needs.
    let turn = match found {
        0 => files::create_private(&files.key)?,
        _ => std::fs::File::open(&files.key).map_err(Error::at(&files.key))?,
    };
    turn.lock()?;
    let connection = &sqlite.connection;
    match format_of(sqlite, path)? {
        FORMAT => return Ok(()),
        0 => set_up(sqlite, path, files)?,
        _ => {
            connection.execute_batch("PRAGMA secure_delete = ON; BEGIN IMMEDIATE")?;
            from_format_1(sqlite, files)?;
        }
    }
    let finish = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT");
    Ok(connection.execute_batch(&finish)?)
}

/// An empty database has format 0.
fn format_of(Sqlite { connection, .. }: &Sqlite, path: &Path) -> Result<i32, Error> {
    let read = || {
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        let view = connection.unchecked_transaction()?;
        let about = (pragma("application_id")?, pragma("user_version")?);
        let is_empty = about == (0, 0) && !view.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
        Ok::<_, rusqlite::Error>((about, is_empty))
    };
    match read() {
        Ok(((APPLICATION_ID, found @ 1..=FORMAT), _)) => Ok(found),
        Ok(((APPLICATION_ID, found), _)) if found > FORMAT => {
            Err(Error::NewerFormat { found, known: FORMAT })
        }
        Ok((_, true)) => Ok(0),
        Err(error) if error.sqlite_error_code() != Some(rusqlite::ErrorCode::NotADatabase) => {
            Err(error.into())
        }
        _ => Err(Error::NotAStore(path.to_owned())),
    }
}

fn set_up(sqlite: &Sqlite, path: &Path, files: &Files) -> Result<(), Error> {
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    // Changing the journal does not wait for other readers, such as a process that is starting too.
    let started = Instant::now();
    while let Err(busy) = sqlite.connection.execute_batch("PRAGMA journal_mode = WAL") {
        if busy.sqlite_error_code() != Some(rusqlite::ErrorCode::DatabaseBusy) || started.elapsed() > PATIENCE
        {
            return Err(busy.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    sqlite.connection.execute_batch(&format!("BEGIN IMMEDIATE; {SCHEMA}"))?;
    chains::start_log(sqlite, files)
}

/// Nothing is signed or encrypted anew, so what did not verify before does not verify after.
fn from_format_1(sqlite: &Sqlite, files: &Files) -> Result<(), Error> {
    let sql: &dyn Sql = sqlite;
    let note = sql.rows("SELECT checkpoint FROM tree", &[], |row| Ok(row.text(0)?.to_owned()))?.concat();
    let secrets = Secrets::for_checkpoint(&files.read_keys()?, &note).ok_or_else(chains::altered)?;
    let [before, after] = [include_str!("format-1-set-aside.sql"), include_str!("format-1-carry-over.sql")];
    sqlite.connection.execute_batch(&format!("{before} {SCHEMA}"))?;

    let mut counts = Counts::default();
    sql.query(
        "SELECT seq, header, who FROM old_records LEFT JOIN payloads USING (seq) ORDER BY seq",
        &[],
        &mut |row| {
            let (place, header) =
                (row.int(0)?, serde_json::from_str::<Header>(row.text(1)?).unwrap_or_default());
            let who = row
                .maybe(2, <dyn Row>::bytes)?
                .and_then(|sealed| secrets.open(sealed, &place.to_be_bytes()).ok());
            let terms = index::terms_of(
                &header,
                who.and_then(|who| serde_json::from_slice(&who).ok()).as_ref(),
                &secrets,
            );
            counts.add(&header);
            sql.execute(
                "INSERT INTO records SELECT seq, id, link, session, ?2, keep_until, ?3, header, who, detail
             FROM old_records LEFT JOIN payloads USING (seq) WHERE seq = ?1",
                &[place.into(), header.time.as_microsecond().into(), (&terms).into()],
            )?;
            if place % BLOCK == 0 { records::write_summary(sql, records::block_of(place)) } else { Ok(()) }
        },
    )?;
    counts.write(sql, 0)?;
    Ok(sqlite.connection.execute_batch(after)?)
}
