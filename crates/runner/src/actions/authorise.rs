//! Gathers from GitHub what the gates need, so that nothing rests on the server's word.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use labelwright_core::{
    authority::{self, Trigger},
    dispatch::{Claim, Origin, RequestId},
    entities::{Repository, Run},
    gates::{self, Admitted, Candidate, Finding, Gate},
    progress::{Progress, Stop},
};
use labelwright_github::GitHub;

use super::Job;
use crate::log::say;

/// Seconds between looks at a list of runs that does not show this run yet.
const LIST_PAUSES: [u64; 8] = [1, 1, 2, 4, 8, 15, 30, 60];

pub struct Authorised {
    pub admitted: Admitted,
    pub claim: Claim,
    pub repository: Repository,
}

impl Authorised {
    pub fn issue(&self) -> u64 {
        self.admitted.issue().number
    }
}

#[derive(PartialEq)]
pub enum Text {
    MustBeUnchanged,
    /// The run has its own copy, which later edits do not reach.
    AlreadyRead,
}

/// Records the gates' answers in `progress`. After a refusal that holds the stop, and nothing is returned.
pub async fn authorise(job: &Job, github: &GitHub, text: Text, progress: &mut Progress) -> Result<Option<Authorised>> {
    let (findings, decision) = decide(job, github, text).await.context("authorising the request")?;
    let passed: Vec<_> =
        findings.iter().filter(|finding| finding.passed).map(|finding| finding.gate.to_string()).collect();
    if !passed.is_empty() {
        say!("gates passed: {}", passed.join(", "));
    }
    for finding in findings {
        progress.gates.retain(|earlier| earlier.gate != finding.gate);
        progress.gates.push(finding);
    }
    Ok(decision.map_err(|stop| progress.stop = Some(stop)).ok())
}

async fn decide(job: &Job, github: &GitHub, text: Text) -> Result<(Vec<Finding>, Result<Authorised, Stop>)> {
    let refused = |finding: Finding| Ok((vec![finding.clone()], Err(Stop::Unauthorised { finding, lost_to: None })));
    let name = job.repository.as_str();
    let claim = match job.inputs.claim() {
        Ok(claim) => claim,
        Err(problem) => return refused(Finding::failed(Gate::Trigger, problem)),
    };
    let issue = match github.issue(name, claim.issue).await {
        Err(error) if error.is_gone() => {
            return refused(Finding::failed(Gate::Trigger, format!("there is no issue {}", claim.issue)));
        }
        issue => issue?,
    };
    // The history is read after the text, so it shows every edit that the text holds.
    let (repository, run, events) =
        tokio::try_join!(github.repository(name), github.run(name, job.run), github.issue_events(name, claim.issue))?;
    let trigger = match authority::trigger(&claim.origin, repository.id, &run, &events) {
        Ok(trigger) => trigger,
        Err(finding) => return refused(finding),
    };

    let mut other_findings = vec![Finding::passed(Gate::Trigger, format!("GitHub shows it at {}", trigger.at))];
    let mut lost_to = None;
    if let Origin::Label(request) = claim.origin {
        lost_to = rival(job, github, request, &trigger, &run).await?;
        other_findings.push(authority::duplicate(lost_to));
    }
    if text == Text::MustBeUnchanged && issue.pull_request.is_none() {
        other_findings.push(authority::frozen(
            &trigger,
            github.last_body_edit(name, claim.issue).await?.as_ref(),
            &events,
        ));
    }
    let sender = trigger.sender.as_ref();
    let (sender_access, author_access) = github.access_of_both(name, sender, issue.user.as_ref()).await?;
    let by_label = matches!(claim.origin, Origin::Label(_));
    let judgement =
        gates::admit(Candidate { issue: &issue, sender, sender_access, author_access, by_label, other_findings });
    let decision = match judgement.decision {
        Ok(admitted) => Ok(Authorised { admitted, claim, repository }),
        Err(refusal) => Err(Stop::Unauthorised { finding: refusal.finding, lost_to }),
    };
    Ok((judgement.findings, decision))
}

/// The list lags. Once it shows this run, it is taken to show the older ones.
async fn rival(job: &Job, github: &GitHub, request: RequestId, trigger: &Trigger, run: &Run) -> Result<Option<u64>> {
    for pause in LIST_PAUSES {
        let runs = github.runs_since(&job.repository, authority::rivals_since(request, trigger)).await?;
        if let Some(rival) = authority::rival(request, trigger, run, &runs) {
            return Ok(Some(rival));
        }
        ensure!(runs.len() < GitHub::MAX_LISTED_RUNS, "too many runs have followed the label to rule out a replay.");
        if runs.iter().any(|listed| listed.id == run.id) {
            return Ok(None);
        }
        say!("waiting for GitHub to list this run");
        tokio::time::sleep(Duration::from_secs(pause)).await;
    }
    bail!("GitHub does not list this run, so a duplicate cannot be ruled out.")
}
