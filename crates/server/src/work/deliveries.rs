//! Acts on a stored delivery. Every action is safe to repeat after a crash.

use anyhow::{Context, Result};
use labelwright_core::{
    event::{self, Event, Merge, Screened},
    trigger::Withdrawal,
};
use labelwright_github::Error;

use super::Services;
use crate::store::{Job, now};

pub async fn act(services: &Services, job: &Job) -> Result<()> {
    let (event, payload) = services.store.delivery(job).await?;
    match event::screen(&event, &payload, |name| services.config.allows(name))? {
        Screened::Matters(Event::Triggered(triggers)) => {
            for trigger in triggers {
                services.store.add_request(&trigger, now()).await?;
            }
            Ok(())
        }
        Screened::Matters(Event::Withdrawn(withdrawal)) => withdraw(services, &withdrawal).await,
        Screened::Matters(Event::RunChanged { request }) => services.store.wake_request(request, now()).await,
        Screened::Matters(Event::Merged(merge, closed)) => {
            withdraw(services, &closed).await?;
            close_issue(services, job, &merge).await.context("closing an issue")
        }
        // The configuration has changed since the delivery was stored.
        Screened::Stopped(_) | Screened::Irrelevant => Ok(()),
    }
}

async fn withdraw(Services { store, .. }: &Services, withdrawal: &Withdrawal) -> Result<()> {
    for request in store.open_on_branch(withdrawal.repository, withdrawal.issue, withdrawal.branch.as_deref()).await? {
        if withdrawal.ends(&request.trigger) {
            store.cancel(request.id, &withdrawal.reason(), now()).await?;
        }
    }
    Ok(())
}

/// A closing keyword works only when the base is the default branch.
async fn close_issue(Services { github, outward, .. }: &Services, job: &Job, merge: &Merge) -> Result<()> {
    let repository = &merge.repository.full_name;
    let (issue, files) = tokio::join!(github.issue(repository, merge.issue), github.pull_files(repository, merge.pull));
    let is_open_issue = Error::unless_gone(issue)?.is_some_and(|issue| !issue.is_closed() && !issue.is_pull());
    if is_open_issue && let Some(implemented) = merge.implemented(&files?) {
        outward.close_issue(&job.subject, &implemented).await?;
    }
    Ok(())
}
