//! Requests that need no run. Every action is safe to repeat after a crash.

use anyhow::Result;
use labelwright_core::{command::Verb, gates::Admitted, names, trigger::Cause};

use super::Services;
use crate::{
    replies,
    store::{Request, now},
};

/// Does what was asked, and returns the reply.
pub async fn answer(services: &Services, request: &Request, admitted: &Admitted) -> Result<String> {
    Ok(match (request.trigger.verb(), &request.trigger.cause) {
        (Some(Verb::Cancel), _) => replies::cancelled(cancel_earlier(services, request, Verb::Cancel).await?),
        (Some(Verb::Reject), _) => {
            let cancelled = cancel_earlier(services, request, Verb::Reject).await?;
            replies::rejected(close_plan(services, request, admitted).await?, cancelled)
        }
        (_, Cause::Comment(said)) => replies::hint(&said.reading).unwrap_or_else(replies::help),
        _ => replies::CI_HELD.to_owned(),
    })
}

async fn cancel_earlier(Services { store, .. }: &Services, request: &Request, verb: Verb) -> Result<usize> {
    let mut open = store.open_on_branch(request.id.repository, request.id.issue, request.branch.as_deref()).await?;
    open.retain(|other| other.trigger.starts_a_run() && other.trigger.at <= request.trigger.at);
    for other in &open {
        store.cancel(other.id, &replies::stopped_by(verb), now()).await?;
    }
    Ok(open.len())
}

/// Closes the branch's pull request if it holds nothing but a plan.
async fn close_plan(
    Services { github, outward, .. }: &Services,
    request: &Request,
    admitted: &Admitted,
) -> Result<Option<u64>> {
    let Some(branch) = &request.branch else { return Ok(None) };
    let pulls = github.pulls_from(request.repository(), branch).await?;
    let Some(pull) = pulls.iter().find(|pull| pull.is_open() && pull.issue().is_some()) else { return Ok(None) };
    if github.pull_files(request.repository(), pull.number).await?.iter().any(|path| names::is_implementation(path)) {
        return Ok(None);
    }
    outward.close_plan(admitted, request, pull.number).await?;
    Ok(Some(pull.number))
}
