//! Runs due jobs, and tries failed ones again.

mod admission;
mod answers;
mod deliveries;
mod notices;
mod requests;
mod runs;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use labelwright_core::state::{Ending, News, SECOND, backoff};
use labelwright_github::GitHub;
use serde_json::json;
use tokio::{task::JoinSet, time};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{error, warn};

use crate::{
    config::Config,
    outward::Outward,
    store::{Job, Kind, LEASE, Store, now},
};

/// With the back-off, about three days of trying. Time asleep does not count.
const MAX_FAILURES: u32 = 300;
/// Another replica's jobs raise no signal here.
const POLL: i64 = 5 * SECOND;
const STOP_DEADLINE: Duration = Duration::from_secs(10);

pub struct Services {
    pub config: Arc<Config>,
    pub store: Store,
    pub github: GitHub,
    pub outward: Outward,
}

/// Returns once `stopping` is cancelled and the jobs under way have ended.
pub async fn run(services: Arc<Services>, stopping: &CancellationToken) {
    let queue = |kind, at_once| drain(services.clone(), kind, at_once, stopping);
    tokio::join!(queue(Kind::Delivery, 4), queue(Kind::Request, 16), queue(Kind::Notice, 2));
}

async fn drain(services: Arc<Services>, kind: Kind, at_once: usize, stopping: &CancellationToken) {
    let mut running = JoinSet::new();
    while !stopping.is_cancelled() {
        let mut wait = POLL;
        if running.len() < at_once {
            match take(&services.store, kind).await {
                Ok(Next::Job(job)) => {
                    running.spawn(attempt(services.clone(), job));
                    continue;
                }
                Ok(Next::Wait(until_due)) => wait = until_due,
                Err(error) => error!(kind = kind.name(), error = format!("{error:#}"), "reading the queue failed"),
            }
        }
        tokio::select! {
            _ = stopping.cancelled() => {}
            _ = services.store.changed(kind) => {}
            Some(_) = running.join_next() => {}
            _ = time::sleep(Duration::from_millis(wait as u64)) => {}
        }
    }
    // A job that is cut off here is taken up again, like one cut off by a crash.
    let _ = time::timeout(STOP_DEADLINE, running.join_all()).await;
}

enum Next {
    Job(Job),
    Wait(i64),
}

async fn take(store: &Store, kind: Kind) -> Result<Next> {
    let now = now();
    Ok(match store.next_due(kind, now).await? {
        Some(due) if due <= now => store.claim(kind, now).await?.map_or(Next::Wait(0), Next::Job),
        Some(due) => Next::Wait((due - now).min(POLL)),
        None => Next::Wait(POLL),
    })
}

async fn attempt(services: Arc<Services>, job: Job) {
    // In a task of its own, so that a panic counts as one failure.
    let task = AbortOnDropHandle::new(tokio::spawn(step(services.clone(), job.clone())));
    let result = match time::timeout(Duration::from_millis((LEASE - 10 * SECOND) as u64), task).await {
        Ok(joined) => joined.unwrap_or_else(|panic| Err(panic.into())),
        Err(_) => Err(anyhow!("the job outlasted its lease")),
    };
    let released = match result {
        Ok(next) => services.store.release(&job, next, 0).await,
        Err(error) => fail(&services.store, &job, format!("{error:#}")).await,
    };
    if let Err(error) = released {
        error!(kind = job.kind.name(), subject = job.subject, error = format!("{error:#}"), "releasing a job failed");
    }
}

/// Returns when the job is due again, if ever.
async fn step(services: Arc<Services>, job: Job) -> Result<Option<i64>> {
    match job.kind {
        Kind::Delivery => deliveries::act(&services, &job).await.map(|()| None),
        Kind::Request => requests::advance(&services, &job).await,
        Kind::Notice => notices::update(&services, &job).await.map(|()| None),
    }
}

async fn fail(store: &Store, job: &Job, error: String) -> Result<()> {
    let failures = job.failures + 1;
    if failures < MAX_FAILURES {
        warn!(kind = job.kind.name(), subject = job.subject, failures, error, "a job failed and will be tried again");
        return store.release(job, Some(now() + backoff(SECOND, failures)), failures).await;
    }
    error!(kind = job.kind.name(), subject = job.subject, error, "giving up on a job");
    store.audit(&job.subject, "gave up", json!({"kind": job.kind.name(), "error": error}), now()).await?;
    if job.kind == Kind::Request {
        store.record(job, &mut store.request(job).await?, News::End(Ending::GaveUp { error }), now()).await?;
    }
    store.release(job, None, 0).await
}
