//! Requests and their states. A change of state commits together with the jobs that it causes.

use anyhow::Result;
use labelwright_core::{
    gates::Judgement,
    limits::Limits,
    names,
    request_id::RequestId,
    state::{Ending, News, SECOND, State},
    trigger::Trigger,
};
use serde_json::json;
use sqlx::{Any, AnyConnection, Transaction};
use tracing::info;

use super::{Job, Keep, Kind, Store, audit, jobs, notices, queue};

#[derive(Debug)]
pub struct Request {
    pub id: RequestId,
    pub trigger: Trigger,
    pub state: State,
    pub branch: Option<String>,
    /// Why it is to be cancelled, if it is.
    pub cancellation: Option<String>,
}

/// The columns `asked, state, branch, cancellation`.
pub(super) type Row = (String, String, Option<String>, Option<String>);

impl Request {
    pub fn repository(&self) -> &str {
        &self.trigger.repository.full_name
    }

    pub(super) fn from_row((asked, state, branch, cancellation): Row) -> Result<Self> {
        let trigger: Trigger = serde_json::from_str(&asked)?;
        Ok(Self { id: trigger.request_id(), trigger, state: serde_json::from_str(&state)?, branch, cancellation })
    }
}

impl Store {
    /// Does nothing if the request is known.
    pub async fn add_request(&self, trigger: &Trigger, now: i64) -> Result<()> {
        let mut transaction = self.begin(Keep::Redoable).await?;
        let branch = (!trigger.issue.is_pull()).then(|| names::work_branch(trigger.issue.number));
        insert(&mut transaction, trigger, branch.as_deref(), now).await?;
        self.commit(transaction, &[Kind::Request]).await
    }

    /// Does nothing if the request is unknown.
    pub async fn wake_request(&self, id: RequestId, now: i64) -> Result<()> {
        let query = sqlx::query("SELECT 1 FROM request WHERE id = $1").bind(id.to_string());
        if query.fetch_optional(&self.pool).await?.is_none() {
            return Ok(());
        }
        let mut transaction = self.begin(Keep::Redoable).await?;
        jobs::wake(&mut transaction, Kind::Request, &id.to_string(), now).await?;
        self.commit(transaction, &[Kind::Request]).await
    }

    /// Only leaves word, since the request's own job is the one place that changes its state.
    pub async fn cancel(&self, id: RequestId, reason: &str, now: i64) -> Result<()> {
        let mut transaction = self.begin(Keep::Redoable).await?;
        let update = sqlx::query("UPDATE request SET cancellation = $2 WHERE id = $1 AND cancellation IS NULL");
        update.bind(id.to_string()).bind(reason).execute(&mut *transaction).await?;
        jobs::wake(&mut transaction, Kind::Request, &id.to_string(), now).await?;
        self.commit(transaction, &[Kind::Request]).await
    }

    pub async fn request(&self, job: &Job) -> Result<Request> {
        let query = sqlx::query_as("SELECT asked, state, branch, cancellation FROM request WHERE id = $1");
        Request::from_row(query.bind(&job.subject).fetch_one(&self.pool).await?)
    }

    /// Stores the gates' answers, and the branch if they found it. With `tell`, the request gets a status comment.
    pub async fn record_gates(
        &self,
        job: &Job,
        request: &Request,
        judgement: &Judgement,
        tell: bool,
        now: i64,
    ) -> Result<()> {
        let mut transaction = self.holding(job, Keep::Redoable).await?;
        for finding in &judgement.findings {
            audit(&mut transaction, &job.subject, "gate", json!(finding), now).await?;
        }
        let update = sqlx::query("UPDATE request SET branch = $2 WHERE id = $1");
        update.bind(&job.subject).bind(request.branch.as_deref()).execute(&mut *transaction).await?;
        if tell {
            notices::open(&mut transaction, &job.subject).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn record(&self, job: &Job, request: &mut Request, news: News, now: i64) -> Result<()> {
        match request.state.after(news, now) {
            next if next == request.state => Ok(()),
            next => self.change_state(self.holding(job, Keep::OnDisk).await?, request, next, now).await,
        }
    }

    /// Stores the intent to dispatch, unless a limit holds the request back. One that was sent before has its place.
    pub async fn hold_or_send(&self, job: &Job, request: &mut Request, limits: Limits, now: i64) -> Result<()> {
        let mut transaction = self.holding(job, Keep::OnDisk).await?;
        sqlx::query("UPDATE dispatch_lock SET turns = turns + 1").execute(&mut *transaction).await?;
        let hold = limits.hold(queue::load(&mut transaction, request, now).await?);
        let news = hold.filter(|_| matches!(request.state, State::Waiting { .. })).map_or(News::Sending, News::Held);
        let next = request.state.after(news, now);
        self.change_state(transaction, request, next, now).await
    }

    async fn change_state(
        &self,
        mut transaction: Transaction<'_, Any>,
        request: &mut Request,
        next: State,
        now: i64,
    ) -> Result<()> {
        let may_have_run = next.run().is_some()
            || matches!(next, State::Sent { .. } | State::Ended { ending: Ending::RunMissing, .. });
        let update = sqlx::query(
            "UPDATE request SET state = $2, phase = $3, dispatched_at = CASE WHEN $4 = 1 THEN COALESCE(dispatched_at, $5) END,
                                cancellation = CASE WHEN $3 <> 'ended' THEN cancellation END
             WHERE id = $1",
        );
        let id = request.id.to_string();
        let update =
            update.bind(&id).bind(json!(next).to_string()).bind(next.name()).bind(i64::from(may_have_run)).bind(now);
        update.execute(&mut *transaction).await?;
        audit(&mut transaction, &id, "state", json!(next), now).await?;
        // A dispatch is usually answered at once, and then one comment says it all.
        let delay = if matches!(next, State::Sent { .. }) { 3 * SECOND } else { 0 };
        notices::refresh(&mut transaction, &id, now + delay).await?;
        if let State::Ended { ending, run } = &next {
            if let (Ending::Reported { continues: true, .. }, Some(run), None) = (ending, run, &request.cancellation) {
                let continuation = Trigger { after: Some(run.id), ..request.trigger.clone() };
                insert(&mut transaction, &continuation, request.branch.as_deref(), now).await?;
            }
            queue::wake_next_in_line(&mut transaction, request, now).await?;
        }
        self.commit(transaction, &[Kind::Request, Kind::Notice]).await?;
        info!(
            request = id,
            repository = request.repository(),
            state = next.name(),
            detail = next.detail(),
            "request moved"
        );
        request.state = next;
        Ok(())
    }
}

async fn insert(connection: &mut AnyConnection, trigger: &Trigger, branch: Option<&str>, now: i64) -> Result<()> {
    let id = trigger.request_id();
    let insert = sqlx::query(
        "INSERT INTO request (id, repository_id, issue, branch, asked, asked_at, state, phase, received_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO NOTHING",
    );
    let insert = insert.bind(id.to_string()).bind(id.repository as i64).bind(id.issue as i64).bind(branch);
    let insert = insert.bind(json!(trigger).to_string()).bind(trigger.at).bind(json!(State::NEW).to_string());
    if insert.bind(State::NEW.name()).bind(now).execute(&mut *connection).await?.rows_affected() == 1 {
        jobs::wake(connection, Kind::Request, &id.to_string(), now).await?;
    }
    Ok(())
}
