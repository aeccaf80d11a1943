//! Gathers what the gates need to know of a request, and records their answers.

use anyhow::{Context, Result};
use labelwright_core::{
    command::Verb,
    gates::{self, Admitted, Candidate, Finding, Subject},
    request_id::RequestId,
    trigger::Cause,
};
use labelwright_github::Error;
use tracing::debug;

use super::Services;
use crate::store::{Job, Request, now};

/// The earlier request that this one only repeats. GitHub is asked in the rare case that there may be one.
pub async fn repeated(services: &Services, request: &Request) -> Result<Option<RequestId>> {
    let predecessors = services.store.predecessors(request.id).await?;
    let Some(twin) = predecessors.iter().find(|other| other.trigger.may_be_repeated_by(&request.trigger)) else {
        return Ok(None);
    };
    let events = Error::unless_gone(services.github.issue_events(request.repository(), request.id.issue).await);
    let events = events.context("reading the issue's events")?.unwrap_or_default();
    Ok(twin.trigger.is_same_labelling(&request.trigger, &events).then_some(twin.id))
}

pub async fn judge(services: &Services, job: &Job, request: &mut Request) -> Result<Result<Admitted, Finding>> {
    let Services { config, store, github, .. } = services;
    let trigger = &request.trigger;
    let (repository, issue, sender) = (&trigger.repository.full_name, &trigger.issue, trigger.sender.as_ref());
    let (is_ci, pushes) = (matches!(trigger.cause, Cause::Ci { .. }), trigger.verb().is_some_and(Verb::pushes));
    let author = if trigger.cause == Cause::Label { issue.user.as_ref() } else { sender };
    let needs_pull = issue.is_pull() && (is_ci || trigger.verb().is_some_and(|verb| verb != Verb::Help));
    let ((sender_access, author_access), facts) = tokio::try_join!(
        async { github.access_of_both(repository, sender, author).await.context("looking up permissions") },
        async {
            match needs_pull {
                true => github
                    .pull_facts(&trigger.repository, issue.number, pushes)
                    .await
                    .map(Some)
                    .context("reading the pull request"),
                false => Ok(None),
            }
        },
    )?;
    if let Some(facts) = facts.as_ref().filter(|facts| facts.pull.is_from_same_repository()) {
        request.branch = Some(facts.pull.head.branch.clone());
    }

    let mut other_findings = vec![gates::repository(repository, config.allows(repository))];
    if let (Cause::Ci { commit, .. }, Some(facts)) = (&trigger.cause, &facts) {
        other_findings.push(gates::ci(facts, facts.pull.head.sha == *commit));
    }
    if trigger.starts_a_run() {
        other_findings.push(gates::run_loop(store.load(request, now()).await?.issue_runs_today));
    }
    let subject = match &facts {
        _ if !trigger.starts_a_run() && !is_ci => Subject::Reply,
        Some(facts) => Subject::Pull { facts, pushes },
        None if trigger.cause == Cause::Label => Subject::Issue { author_access, by_label: true },
        None => Subject::IssueByCommand,
    };
    let judgement =
        gates::admit(Candidate { issue, sender: (!is_ci).then_some((sender, sender_access)), subject, other_findings });
    for finding in &judgement.findings {
        debug!(request = %request.id, gate = %finding.gate, passed = finding.passed, reason = finding.reason, "gate");
    }
    // A CI summary is its own comment. Of CI that is held, the status comment is all there is to say.
    let tell = judgement.tell_sender || (is_ci && !trigger.starts_a_run() && judgement.decision.is_ok());
    store.record_gates(job, request, &judgement, tell, now()).await?;
    Ok(judgement.decision)
}
