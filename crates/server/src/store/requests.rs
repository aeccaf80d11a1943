//! Requests and their states. A change of state commits together with the jobs that it causes.

use anyhow::Result;
use labelwright_core::{
    dispatch::RequestId,
    event::Labelled,
    gates::Judgement,
    state::{DAY, Ending, Hold, Limits, Load, News, SECOND, State},
};
use serde_json::json;
use sqlx::AnyConnection;
use tracing::info;

use super::{Job, Kind, Store, audit, jobs, notices};

#[derive(Debug)]
pub struct Request {
    pub id: RequestId,
    pub labelled: Labelled,
    pub state: State,
}

impl Request {
    pub fn repository(&self) -> &str {
        &self.labelled.repository.full_name
    }

    fn from_row((labelled, state): (String, String)) -> Result<Self> {
        let labelled: Labelled = serde_json::from_str(&labelled)?;
        Ok(Self { id: labelled.request_id(), labelled, state: serde_json::from_str(&state)? })
    }
}

impl Store {
    /// Does nothing if the request is known.
    pub async fn add_request(&self, labelled: &Labelled, now: i64) -> Result<()> {
        let id = labelled.request_id();
        let mut transaction = self.pool.begin().await?;
        let insert = sqlx::query(
            "INSERT INTO request (id, repository_id, issue, labelled, state, phase, received_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO NOTHING",
        );
        let insert = insert.bind(id.to_string()).bind(id.repository as i64).bind(id.issue as i64);
        let insert =
            insert.bind(json!(labelled).to_string()).bind(json!(State::NEW).to_string()).bind(State::NEW.name());
        if insert.bind(now).execute(&mut *transaction).await?.rows_affected() == 1 {
            jobs::wake(&mut transaction, Kind::Request, &id.to_string(), now).await?;
        }
        self.commit(transaction).await
    }

    /// Does nothing if the request is unknown.
    pub async fn wake_request(&self, id: RequestId, now: i64) -> Result<()> {
        let query = sqlx::query("SELECT 1 FROM request WHERE id = $1").bind(id.to_string());
        if query.fetch_optional(&self.pool).await?.is_none() {
            return Ok(());
        }
        let mut transaction = self.pool.begin().await?;
        jobs::wake(&mut transaction, Kind::Request, &id.to_string(), now).await?;
        self.commit(transaction).await
    }

    pub async fn request(&self, job: &Job) -> Result<Request> {
        let query = sqlx::query_as("SELECT labelled, state FROM request WHERE id = $1");
        Request::from_row(query.bind(&job.subject).fetch_one(&self.pool).await?)
    }

    /// The requests for the same issue that arrived before this one, latest first.
    pub async fn predecessors(&self, id: RequestId) -> Result<Vec<Request>> {
        let query = sqlx::query_as(
            "SELECT other.labelled, other.state FROM request this
             JOIN request other ON other.repository_id = this.repository_id AND other.issue = this.issue
             WHERE this.id = $1 AND (other.received_at, other.id) < (this.received_at, this.id)
             ORDER BY other.received_at DESC LIMIT 10",
        );
        query.bind(id.to_string()).fetch_all(&self.pool).await?.into_iter().map(Request::from_row).collect()
    }

    pub async fn load(&self, id: RequestId, now: i64) -> Result<Load> {
        load(&mut *self.pool.acquire().await?, id, now).await
    }

    pub async fn record(&self, job: &Job, request: &mut Request, news: News, now: i64) -> Result<()> {
        let next = request.state.after(news, now);
        if next != request.state {
            let mut transaction = self.holding(job).await?;
            change_state(&mut transaction, request.id, &next, now).await?;
            self.commit(transaction).await?;
            request.set_state(next);
        }
        Ok(())
    }

    /// Stores the gates' answers with what follows from them: a refusal, a hold, or the intent to dispatch.
    pub async fn record_judgement(
        &self,
        job: &Job,
        request: &mut Request,
        judgement: &Judgement,
        limits: Limits,
        now: i64,
    ) -> Result<()> {
        let mut transaction = self.holding(job).await?;
        let id = request.id.to_string();
        for finding in &judgement.findings {
            audit(&mut transaction, &id, "gate", json!(finding), now).await?;
        }
        if judgement.sender_is_maintainer() {
            notices::open(&mut transaction, &id).await?;
        }
        let news = match (&judgement.decision, &request.state) {
            (Err(refusal), _) => News::End(Ending::Refused(refusal.finding.clone())),
            (Ok(_), State::Waiting { .. }) => {
                sqlx::query("UPDATE dispatch_lock SET turns = turns + 1").execute(&mut *transaction).await?;
                limits.hold(load(&mut transaction, request.id, now).await?).map_or(News::Sending, News::Held)
            }
            // It already counts against the limits.
            (Ok(_), _) => News::Sending,
        };
        let next = request.state.after(news, now);
        change_state(&mut transaction, request.id, &next, now).await?;
        self.commit(transaction).await?;
        request.set_state(next);
        Ok(())
    }
}

impl Request {
    fn set_state(&mut self, state: State) {
        info!(request = %self.id, repository = self.repository(), state = state.name(), detail = state.detail(), "request moved");
        self.state = state;
    }
}

async fn change_state(connection: &mut AnyConnection, id: RequestId, state: &State, now: i64) -> Result<()> {
    let may_have_run = match state {
        State::Waiting { .. }
        | State::Ended { ending: Ending::Refused(_) | Ending::Repeat { .. } | Ending::Rejected { .. }, .. } => 0,
        _ => 1_i64,
    };
    let update = sqlx::query(
        "UPDATE request SET state = $2, phase = $3, dispatched_at = CASE WHEN $4 = 1 THEN COALESCE(dispatched_at, $5) END
         WHERE id = $1",
    );
    let subject = id.to_string();
    let update = update.bind(&subject).bind(json!(state).to_string()).bind(state.name()).bind(may_have_run).bind(now);
    update.execute(&mut *connection).await?;
    audit(connection, &subject, "state", json!(state), now).await?;
    // A dispatch is usually answered at once, and then one comment says it all.
    let delay = if matches!(state, State::Sent { .. }) { 3 * SECOND } else { 0 };
    notices::refresh(connection, &subject, now + delay).await?;
    if matches!(state, State::Ended { .. }) {
        wake_next_in_line(connection, id, now).await?;
    }
    Ok(())
}

/// The oldest request that waited for a free run, and the oldest that waited for this issue.
async fn wake_next_in_line(connection: &mut AnyConnection, ended: RequestId, now: i64) -> Result<()> {
    let held = json!(State::Waiting { hold: Some(Hold::ActiveRuns) }).to_string();
    let for_a_run = sqlx::query_scalar(
        "SELECT id FROM request WHERE phase = 'waiting' AND state = $1 ORDER BY received_at LIMIT 1",
    );
    let for_a_run: Option<String> = for_a_run.bind(held).fetch_optional(&mut *connection).await?;
    let for_the_issue = sqlx::query_scalar(
        "SELECT id FROM request WHERE repository_id = $1 AND issue = $2 AND phase = 'waiting' ORDER BY received_at LIMIT 1",
    );
    let for_the_issue = for_the_issue.bind(ended.repository as i64).bind(ended.issue as i64);
    for id in for_a_run.into_iter().chain(for_the_issue.fetch_optional(&mut *connection).await?) {
        jobs::wake(connection, Kind::Request, &id, now).await?;
    }
    Ok(())
}

async fn load(connection: &mut AnyConnection, id: RequestId, now: i64) -> Result<Load> {
    let query = sqlx::query_as(
        "SELECT
           (SELECT COUNT(*) FROM request WHERE phase IN ('sent', 'running') AND id <> $1),
           (SELECT COUNT(*) FROM request WHERE repository_id = $2 AND issue = $3 AND phase IN ('sent', 'running') AND id <> $1),
           (SELECT COUNT(*) FROM request WHERE repository_id = $2 AND dispatched_at > $4 AND id <> $1),
           (SELECT COUNT(*) FROM request WHERE repository_id = $2 AND issue = $3 AND dispatched_at > $4 AND id <> $1)",
    );
    let query = query.bind(id.to_string()).bind(id.repository as i64).bind(id.issue as i64).bind(now - DAY);
    let counts: (i64, i64, i64, i64) = query.fetch_one(connection).await?;
    let [active, active_on_issue, repository_runs_today, issue_runs_today] =
        <[i64; 4]>::from(counts).map(|count| count as u32);
    Ok(Load { active, active_on_issue, repository_runs_today, issue_runs_today })
}
