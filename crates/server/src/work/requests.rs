//! Takes a request through the gates to its dispatch.

use anyhow::{Context, Result};
use labelwright_core::{
    dispatch::{self, RequestId},
    gates::{self, Candidate, Judgement},
    state::{Ending, Load, News, State},
};
use labelwright_github::{Dispatched, Error};
use tracing::{debug, warn};

use super::{Services, runs};
use crate::store::{Job, Request, now};

/// Does what the request's state calls for, and returns when to look at it again.
pub async fn advance(services: &Services, job: &Job) -> Result<Option<i64>> {
    let mut request = services.store.request(job).await?;
    let news = match &request.state {
        State::Waiting { hold: None } => repeated(services, &request).await?.map(|of| News::End(Ending::Repeat { of })),
        State::Waiting { hold: Some(_) } => {
            services.config.limits.hold(services.store.load(request.id, now()).await?).map(News::Held)
        }
        State::Sent { .. } => {
            // Asked before the list is read, so that the list is newer than the time a run may need to appear.
            let may_send = request.state.may_send(now());
            match runs::find(&services.github, &request).await? {
                Some(run) => Some(News::RunSeen(run)),
                None => (!may_send).then_some(News::RunMissing),
            }
        }
        State::Running { run, .. } | State::Ended { run: Some(run), .. } => {
            Some(runs::follow(&services.github, &request, run).await?)
        }
        State::Ended { run: None, .. } => return Ok(None),
    };
    // A run that was not being followed may have ended already.
    let is_new_run = matches!(&news, Some(News::RunSeen(run)) if Some(run) != request.state.run());
    match news {
        Some(news) => services.store.record(job, &mut request, news, now()).await?,
        None => start(services, job, &mut request).await?,
    }
    Ok(request.state.next_look(now()).map(|due| if is_new_run { now() } else { due }))
}

/// The earlier request that this one only repeats. GitHub is asked in the rare case that there may be one.
async fn repeated(services: &Services, request: &Request) -> Result<Option<RequestId>> {
    let predecessors = services.store.predecessors(request.id).await?;
    let Some(twin) = predecessors.iter().find(|other| other.labelled.may_be_repeated_by(&request.labelled)) else {
        return Ok(None);
    };
    let events = match services.github.issue_events(request.repository(), request.id.issue).await {
        Err(error) if error.is_gone() => Vec::new(),
        events => events.context("reading the issue's events")?,
    };
    Ok(dispatch::is_same_labelling(twin.id, request.id, &events).then_some(twin.id))
}

/// The gates run right before every dispatch, so a request that waited never leaves on an old permission.
async fn start(services: &Services, job: &Job, request: &mut Request) -> Result<()> {
    let Services { config, store, outward, .. } = services;
    let load = store.load(request.id, now()).await?;
    let judgement = judge(services, request, load).await?;
    let expects_to_send = judgement.decision.is_ok() && config.limits.hold(load).is_none();
    let turn = if expects_to_send { Some(outward.dispatch_turn().await) } else { None };
    let before = request.state.clone();
    store.record_judgement(job, request, &judgement, config.limits, now()).await?;
    let intent_stored = matches!(request.state, State::Sent { .. }) && request.state != before;
    let (Ok(admitted), true) = (&judgement.decision, intent_stored) else {
        return Ok(());
    };
    let turn = match turn {
        Some(turn) => turn,
        None => outward.dispatch_turn().await,
    };
    let news = match outward.dispatch(turn, request, admitted).await {
        Ok(Dispatched::Run(run)) => News::RunSeen(run),
        Ok(Dispatched::Unnamed) => News::AcceptedUnnamed,
        Err(Error::Refused { status, message }) => News::End(Ending::Rejected { status, message }),
        Err(Error::Unclear(error)) => {
            warn!(request = %request.id, error, "the dispatch had no clear answer; looking for its run");
            return Ok(());
        }
        Err(error @ (Error::RateLimited { .. } | Error::NotSent(_))) => {
            store.record(job, request, News::NotSent, now()).await?;
            return Err(error).context("dispatching");
        }
    };
    store.record(job, request, news, now()).await
}

async fn judge(services: &Services, request: &Request, load: Load) -> Result<Judgement> {
    let (repository, issue, sender) = (request.repository(), &request.labelled.issue, request.labelled.sender.as_ref());
    let access = services.github.access_of_both(repository, sender, issue.user.as_ref()).await;
    let (sender_access, author_access) = access.context("looking up permissions")?;
    let other_findings =
        vec![gates::repository(repository, services.config.allows(repository)), gates::run_loop(load.issue_runs_today)];
    let judgement =
        gates::admit(Candidate { issue, sender, sender_access, author_access, by_label: true, other_findings });
    for finding in &judgement.findings {
        debug!(request = %request.id, gate = %finding.gate, passed = finding.passed, reason = finding.reason, "gate");
    }
    Ok(judgement)
}
