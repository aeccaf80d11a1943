//! The durable state, through one set of queries that SQLite and PostgreSQL both run.

mod inbox;
mod jobs;
mod notices;
mod queue;
mod requests;
#[cfg(test)]
mod tests;

use std::{fs::OpenOptions, os::unix::fs::OpenOptionsExt, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use inbox::Arrivals;
pub use inbox::Delivery;
pub use jobs::{Job, Kind, LEASE};
pub use notices::Notice;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
pub use requests::Request;
use serde_json::Value;
use sqlx::{Any, AnyConnection, AnyPool, Transaction, any::AnyPoolOptions};
use tokio::sync::Notify;

use crate::config::Database;

/// Well inside the 10 s after which GitHub gives up on a delivery.
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(4);
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 3000; PRAGMA journal_mode = WAL";

/// Unix milliseconds.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    is_sqlite: bool,
    /// For each [`Kind`], raised when such a job may have become due.
    signals: Arc<[Notify; 3]>,
    arrivals: Arc<Arrivals>,
}

/// Whether a commit waits for the disk. One that does also carries all earlier ones there.
#[derive(Clone, Copy)]
enum Keep {
    /// Somebody is about to be told, or something is about to be sent.
    OnDisk,
    /// A power cut may undo it, and the work is then simply done again.
    Redoable,
}

impl Store {
    pub async fn open(database: &Database) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().acquire_timeout(WAIT_FOR_CONNECTION).test_before_acquire(false);
        let pool = match database {
            Database::Sqlite(path) => connect_sqlite(options, path).await?,
            Database::Postgres(url) => options.connect(url).await?,
        };
        sqlx::migrate!().run(&pool).await?;
        let is_sqlite = matches!(database, Database::Sqlite(_));
        let store = Self { pool, is_sqlite, signals: Arc::default(), arrivals: Arc::default() };
        if is_sqlite {
            // A file has one server, so whoever held a lease is gone.
            store.release_leases().await?;
        }
        Ok(store)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Returns when a job of this kind may have become due since the last call.
    pub async fn changed(&self, kind: Kind) {
        self.signals[kind as usize].notified().await;
    }

    pub async fn audit(&self, subject: &str, action: &str, detail: Value, now: i64) -> Result<()> {
        let mut transaction = self.begin(Keep::OnDisk).await?;
        audit(&mut transaction, subject, action, detail, now).await?;
        self.commit(transaction, &[]).await
    }

    async fn begin(&self, keep: Keep) -> Result<Transaction<'static, Any>> {
        // Immediate, because SQLite cannot turn a reader into a writer while another one is writing.
        let statement = match (self.is_sqlite, keep) {
            (true, Keep::OnDisk) => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            (true, Keep::Redoable) => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
            (false, Keep::OnDisk) => "BEGIN",
            (false, Keep::Redoable) => "BEGIN; SET LOCAL synchronous_commit = off",
        };
        Ok(self.pool.begin_with(statement).await?)
    }

    /// `woken` are the kinds of job that the transaction may have made due.
    async fn commit(&self, transaction: Transaction<'_, Any>, woken: &[Kind]) -> Result<()> {
        transaction.commit().await?;
        woken.iter().for_each(|kind| self.signals[*kind as usize].notify_one());
        Ok(())
    }
}

async fn connect_sqlite(options: AnyPoolOptions, path: &Path) -> Result<AnyPool> {
    // Created here, so that the text of private issues is for this user's eyes only.
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
    drop(file.with_context(|| path.display().to_string())?);
    let url = format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    let options = options.max_connections(1).after_connect(|connection, _| {
        Box::pin(async { sqlx::raw_sql(SQLITE_SETTINGS).execute(connection).await.map(drop) })
    });
    options.connect(&url).await.with_context(|| path.display().to_string())
}

async fn audit(connection: &mut AnyConnection, subject: &str, action: &str, detail: Value, now: i64) -> Result<()> {
    let insert = sqlx::query("INSERT INTO audit (at, subject, action, detail) VALUES ($1, $2, $3, $4)");
    insert.bind(now).bind(subject).bind(action).bind(detail.to_string()).execute(connection).await?;
    Ok(())
}
