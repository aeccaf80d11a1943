//! Acts on a stored delivery. Every action is safe to repeat after a crash.

use anyhow::{Context, Result};
use labelwright_core::event::{self, Event, Merge, Screened};

use super::Services;
use crate::store::{Job, now};

pub async fn act(services: &Services, job: &Job) -> Result<()> {
    let (event, payload) = services.store.delivery(job).await?;
    match event::screen(&event, &payload, |name| services.config.allows(name))? {
        Screened::Matters(Event::Labelled(labelled)) => services.store.add_request(&labelled, now()).await,
        Screened::Matters(Event::RunChanged { request }) => services.store.wake_request(request, now()).await,
        Screened::Matters(Event::Merged(merge)) => close_issue(services, job, &merge).await.context("closing an issue"),
        // The configuration has changed since the delivery was stored.
        Screened::Stopped(_) | Screened::Irrelevant => Ok(()),
    }
}

/// A closing keyword works only when the base is the default branch.
async fn close_issue(Services { github, outward, .. }: &Services, job: &Job, merge: &Merge) -> Result<()> {
    let repository = &merge.repository.full_name;
    let (issue, files) = tokio::join!(github.issue(repository, merge.issue), github.pull_files(repository, merge.pull));
    let is_open_issue = match issue {
        Err(error) if error.is_gone() => false,
        issue => issue.map(|issue| !issue.is_closed() && issue.pull_request.is_none())?,
    };
    if is_open_issue && let Some(implemented) = merge.implemented(&files?) {
        outward.close_issue(&job.subject, &implemented).await?;
    }
    Ok(())
}
