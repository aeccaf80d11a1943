//! Where each request's status comment is, and what it shows.

use anyhow::Result;
use labelwright_core::names;
use sqlx::AnyConnection;

use super::{Job, Keep, Kind, Store, jobs};

/// Only the store builds one, and only for a request for which the gates found someone to tell.
#[derive(Debug)]
pub struct Notice {
    marker: String,
    /// A POST was sent and its answer never stored.
    pub maybe_posted: bool,
    pub reacted: bool,
    pub comment: Option<u64>,
    pub shown: Option<String>,
}

impl Notice {
    /// Unguessable, so that nobody can post a comment that we would take for ours.
    pub fn marker(&self) -> &str {
        &self.marker
    }
}

pub(super) async fn open(connection: &mut AnyConnection, request: &str) -> Result<()> {
    let insert =
        sqlx::query("INSERT INTO notice (request_id, nonce) VALUES ($1, $2) ON CONFLICT (request_id) DO NOTHING");
    insert.bind(request).bind(format!("{:016x}", fastrand::u64(..))).execute(connection).await?;
    Ok(())
}

pub(super) async fn refresh(connection: &mut AnyConnection, request: &str, due: i64) -> Result<()> {
    let query = sqlx::query("SELECT 1 FROM notice WHERE request_id = $1").bind(request);
    match query.fetch_optional(&mut *connection).await? {
        Some(_) => jobs::wake(connection, Kind::Notice, request, due).await,
        None => Ok(()),
    }
}

impl Store {
    pub async fn notice(&self, job: &Job) -> Result<Notice> {
        let query =
            sqlx::query_as("SELECT nonce, maybe_posted, reacted, comment_id, shown FROM notice WHERE request_id = $1");
        let (nonce, maybe_posted, reacted, comment, shown): (String, i64, i64, Option<i64>, Option<String>) =
            query.bind(&job.subject).fetch_one(&self.pool).await?;
        let marker = names::marker(&format!("status {} {nonce}", job.subject));
        Ok(Notice {
            marker,
            maybe_posted: maybe_posted == 1,
            reacted: reacted == 1,
            comment: comment.map(|id| id as u64),
            shown,
        })
    }

    pub async fn save_notice(&self, job: &Job, notice: &Notice) -> Result<()> {
        let mut transaction = self.holding(job, Keep::OnDisk).await?;
        let update = sqlx::query(
            "UPDATE notice SET maybe_posted = $2, comment_id = $3, shown = $4, reacted = $5 WHERE request_id = $1",
        );
        let update =
            update.bind(&job.subject).bind(i64::from(notice.maybe_posted)).bind(notice.comment.map(|id| id as i64));
        update.bind(notice.shown.as_deref()).bind(i64::from(notice.reacted)).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
