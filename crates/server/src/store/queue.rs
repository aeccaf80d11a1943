//! How requests stand to each other: one run at a time for a branch, in the order in which they were made.
//!
//! "This issue or this branch" is written as a union, because with `OR` SQLite reads the whole repository's requests.

use anyhow::Result;
use labelwright_core::{
    limits::Load,
    names,
    request_id::RequestId,
    state::{DAY, Hold, State},
};
use serde_json::json;
use sqlx::AnyConnection;

use super::{Kind, Request, Store, jobs};

impl Store {
    /// The requests for the same issue that arrived before this one, latest first.
    pub async fn predecessors(&self, id: RequestId) -> Result<Vec<Request>> {
        let query = sqlx::query_as(
            "SELECT other.asked, other.state, other.branch, other.cancellation FROM request this
             JOIN request other ON other.repository_id = this.repository_id AND other.issue = this.issue
             WHERE this.id = $1 AND (other.received_at, other.id) < (this.received_at, this.id)
             ORDER BY other.received_at DESC LIMIT 10",
        );
        query.bind(id.to_string()).fetch_all(&self.pool).await?.into_iter().map(Request::from_row).collect()
    }

    /// The requests that have not ended, on an issue or pull request and on its branch, oldest first.
    pub async fn open_on_branch(&self, repository: u64, issue: u64, branch: Option<&str>) -> Result<Vec<Request>> {
        let query = sqlx::query_as(
            "SELECT asked, state, branch, cancellation FROM request
             WHERE id IN (SELECT id FROM request WHERE repository_id = $1 AND issue = $2
                          UNION SELECT id FROM request WHERE repository_id = $1 AND branch = $3)
             AND phase <> 'ended' ORDER BY asked_at, id",
        );
        let query = query
            .bind(repository as i64)
            .bind(issue as i64)
            .bind(branch.map_or(names::work_branch(issue), str::to_owned));
        query.fetch_all(&self.pool).await?.into_iter().map(Request::from_row).collect()
    }

    pub async fn load(&self, request: &Request, now: i64) -> Result<Load> {
        load(&mut *self.pool.acquire().await?, request, now).await
    }
}

/// CI summaries do not use up the runs that people may ask for on an issue.
pub(super) async fn load(connection: &mut AnyConnection, request: &Request, now: i64) -> Result<Load> {
    let query = sqlx::query_as(
        "WITH near AS (SELECT id, phase, asked_at, dispatched_at FROM request
                       WHERE id IN (SELECT id FROM request WHERE repository_id = $2 AND issue = $3
                                    UNION SELECT id FROM request WHERE repository_id = $2 AND branch = $4) AND id <> $1)
         SELECT
           (SELECT COUNT(*) FROM request WHERE phase IN ('sent', 'running')),
           (SELECT COUNT(*) FROM near
            WHERE phase IN ('sent', 'running') OR (phase = 'waiting' AND (asked_at < $5 OR (asked_at = $5 AND id < $1)))),
           (SELECT COUNT(*) FROM request WHERE repository_id = $2 AND dispatched_at > $6),
           (SELECT COUNT(*) FROM near WHERE dispatched_at > $6 AND (id NOT LIKE 'ci-%' OR $1 LIKE 'ci-%'))",
    );
    let query = query.bind(request.id.to_string()).bind(request.id.repository as i64).bind(request.id.issue as i64);
    let query = query.bind(request.branch.as_deref()).bind(request.trigger.at).bind(now - DAY);
    let counts: (i64, i64, i64, i64) = query.fetch_one(connection).await?;
    let [active, ahead_on_branch, repository_runs_today, issue_runs_today] =
        <[i64; 4]>::from(counts).map(|count| count as u32);
    Ok(Load { active, ahead_on_branch, repository_runs_today, issue_runs_today })
}

/// The oldest request that waited for a free run, and the oldest that waited for this branch.
pub(super) async fn wake_next_in_line(connection: &mut AnyConnection, ended: &Request, now: i64) -> Result<()> {
    let held = json!(State::Waiting { hold: Some(Hold::ActiveRuns) }).to_string();
    let for_a_run = sqlx::query_scalar(
        "SELECT id FROM request WHERE phase = 'waiting' AND state = $1 ORDER BY received_at LIMIT 1",
    );
    let for_a_run: Option<String> = for_a_run.bind(held).fetch_optional(&mut *connection).await?;
    let for_the_branch = sqlx::query_scalar(
        "SELECT id FROM (SELECT id, phase, asked_at FROM request WHERE repository_id = $1 AND issue = $2
                         UNION SELECT id, phase, asked_at FROM request WHERE repository_id = $1 AND branch = $3) near
         WHERE phase = 'waiting' ORDER BY asked_at, id LIMIT 1",
    );
    let for_the_branch =
        for_the_branch.bind(ended.id.repository as i64).bind(ended.id.issue as i64).bind(ended.branch.as_deref());
    for id in for_a_run.into_iter().chain(for_the_branch.fetch_optional(&mut *connection).await?) {
        jobs::wake(connection, Kind::Request, &id, now).await?;
    }
    Ok(())
}
