//! The durable state, through one set of queries that SQLite and PostgreSQL both run.
//!
//! Every transaction starts with a write, because SQLite cannot upgrade a reader while another writer is active.

mod inbox;
mod jobs;
mod notices;
mod queue;
mod requests;
#[cfg(test)]
mod tests;

use std::{fs::OpenOptions, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use anyhow::{Context, Result};
pub use inbox::Delivery;
pub use jobs::{Job, Kind, LEASE};
pub use notices::Notice;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
pub use requests::Request;
use serde_json::Value;
use sqlx::{Any, AnyConnection, AnyPool, Transaction, any::AnyPoolOptions};
use tokio::sync::watch;

use crate::config::Database;

/// Well inside the 10 s after which GitHub gives up on a delivery.
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(4);
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 3000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

/// Unix milliseconds.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    changes: watch::Sender<()>,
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
        let store = Self { pool, changes: watch::Sender::new(()) };
        if matches!(database, Database::Sqlite(_)) {
            // A file has one server, so whoever held a lease is gone.
            store.release_leases().await?;
        }
        Ok(store)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Signals that a job may have become due.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn audit(&self, subject: &str, action: &str, detail: Value, now: i64) -> Result<()> {
        audit(&mut *self.pool.acquire().await?, subject, action, detail, now).await
    }

    async fn commit(&self, transaction: Transaction<'_, Any>) -> Result<()> {
        transaction.commit().await?;
        self.changes.send_replace(());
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
