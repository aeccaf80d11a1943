//! The work queue. A worker takes a lease, commits, works, and may store results only while the lease is its own.

use anyhow::{Result, ensure};
use labelwright_core::state::MINUTE;
use sqlx::{Any, AnyConnection, Transaction};

use super::{Keep, Store};

pub const LEASE: i64 = 2 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Delivery,
    Request,
    Notice,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Delivery => "delivery",
            Self::Request => "request",
            Self::Notice => "notice",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub kind: Kind,
    /// A delivery's digest or a request's id.
    pub subject: String,
    /// In a row, before this try.
    pub failures: u32,
    lease: i64,
}

/// Makes a job due no later than `due`, also while it is being worked on.
pub(super) async fn wake(connection: &mut AnyConnection, kind: Kind, subject: &str, due: i64) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO job (kind, subject, due) VALUES ($1, $2, $3)
         ON CONFLICT (kind, subject) DO UPDATE SET due = excluded.due WHERE excluded.due < job.due",
    );
    upsert.bind(kind.name()).bind(subject).bind(due).execute(connection).await?;
    Ok(())
}

impl Store {
    /// When the next job that nobody holds is due. A held one is due when its lease runs out.
    pub async fn next_due(&self, kind: Kind, now: i64) -> Result<Option<i64>> {
        let query =
            sqlx::query_scalar("SELECT due FROM job WHERE kind = $1 AND lease_until <= $2 ORDER BY due LIMIT 1");
        Ok(query.bind(kind.name()).bind(now).fetch_optional(&self.pool).await?)
    }

    /// `None` can also mean that another replica was faster.
    pub async fn claim(&self, kind: Kind, now: i64) -> Result<Option<Job>> {
        let lease = fastrand::i64(1..);
        // Without the outer conditions, PostgreSQL hands one job to several claimants.
        let claim = sqlx::query_as(
            "UPDATE job SET lease = $3, lease_until = $4, due = $4
             WHERE kind = $1 AND due <= $2 AND lease_until <= $2 AND subject =
                 (SELECT subject FROM job WHERE kind = $1 AND due <= $2 AND lease_until <= $2 ORDER BY due LIMIT 1)
             RETURNING subject, failures",
        );
        let mut transaction = self.begin(Keep::Redoable).await?;
        let claim = claim.bind(kind.name()).bind(now).bind(lease).bind(now + LEASE);
        let mut rows: Vec<(String, i64)> = claim.fetch_all(&mut *transaction).await?;
        self.commit(transaction, &[]).await?;
        Ok(rows.pop().map(|(subject, failures)| Job { kind, subject, failures: failures as u32, lease }))
    }

    /// Gives the job back, due again at `next` or done for good. A wake-up that came meanwhile is kept.
    pub async fn release(&self, job: &Job, next: Option<i64>, failures: u32) -> Result<()> {
        let mut transaction = self.begin(Keep::Redoable).await?;
        if next.is_none() {
            let done =
                sqlx::query("DELETE FROM job WHERE kind = $1 AND subject = $2 AND lease = $3 AND due >= lease_until");
            done.bind(job.kind.name()).bind(&job.subject).bind(job.lease).execute(&mut *transaction).await?;
        }
        let again = sqlx::query(
            "UPDATE job SET due = CASE WHEN due < lease_until AND due < $4 THEN due ELSE $4 END,
                            lease = 0, lease_until = 0, failures = $5
             WHERE kind = $1 AND subject = $2 AND lease = $3",
        );
        let again = again.bind(job.kind.name()).bind(&job.subject).bind(job.lease).bind(next.unwrap_or(i64::MAX));
        again.bind(i64::from(failures)).execute(&mut *transaction).await?;
        self.commit(transaction, &[]).await
    }

    pub(super) async fn release_leases(&self) -> Result<()> {
        sqlx::query("UPDATE job SET due = 0, lease = 0, lease_until = 0 WHERE lease <> 0").execute(&self.pool).await?;
        Ok(())
    }

    /// A transaction that exists only while `job` is still ours.
    pub(super) async fn holding(&self, job: &Job, keep: Keep) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.begin(keep).await?;
        let touch = sqlx::query("UPDATE job SET lease = lease WHERE kind = $1 AND subject = $2 AND lease = $3");
        let touched = touch.bind(job.kind.name()).bind(&job.subject).bind(job.lease).execute(&mut *transaction).await?;
        ensure!(touched.rows_affected() == 1, "the lease ran out, and another worker has the job");
        Ok(transaction)
    }
}
