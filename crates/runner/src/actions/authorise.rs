//! Gathers from GitHub what the gates need, so that nothing rests on the server's word.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use labelwright_core::{
    authority::{self, Order, Proof},
    dispatch::{Claim, Origin},
    entities::{Access, Issue, PullRequest, Repository, Run, Thread},
    gates::{self, Admitted, Candidate, Finding, Gate, PullFacts, Subject},
    labels::TaskType,
    names,
    progress::{Progress, Stop},
    request_id::{Kind, RequestId},
    trigger::SLACK,
};
use labelwright_github::{Error, GitHub};

use super::{Halt, Job, saved::Saved};
use crate::{assignment::Lineage, log::say};

/// Seconds between looks at a list of runs that does not show this run yet.
const LIST_PAUSES: [u64; 8] = [1, 1, 2, 4, 8, 15, 30, 60];

/// What a person, or CI, asked for.
pub enum Ask {
    Label,
    ByHand { task: Option<TaskType>, instruction: String },
    Command(Order),
    CiSummary,
}

pub struct Authorised {
    pub admitted: Admitted,
    pub claim: Claim,
    pub repository: Repository,
    pub ask: Ask,
    pub proof: Proof,
    pub lineage: Lineage,
    /// The pull request on which the request was made.
    pub pull: Option<PullRequest>,
    /// The issue of that pull request, or the open pull request of that issue.
    pub linked: Option<Issue>,
    pub threads: Vec<Thread>,
    /// For a continuation, what the run before it left.
    pub earlier: Option<Saved>,
    /// The branch is the issue's own, or has passed its gate.
    pub may_push: bool,
}

impl Authorised {
    /// The issue or pull request on which the request was made.
    pub fn number(&self) -> u64 {
        self.admitted.issue().number
    }

    /// That, and the one linked to it.
    pub fn numbers(&self) -> Vec<u64> {
        [Some(self.number()), self.linked.as_ref().map(|linked| linked.number)].into_iter().flatten().collect()
    }
}

/// Records the gates' answers in `progress`.
pub async fn authorise(job: &Job, github: &GitHub, progress: &mut Progress) -> Result<Authorised, Halt> {
    let claim = job.inputs.claim().map_err(|problem| Finding::failed(Gate::Trigger, problem))?;
    let name = job.repository.as_str();
    let (issue, repository, run) = tokio::try_join!(
        async { Error::unless_gone(github.issue(name, claim.issue).await) },
        github.repository(name),
        github.run(name, job.run)
    )?;
    let issue = issue.ok_or_else(|| Finding::failed(Gate::Trigger, format!("there is no issue {}", claim.issue)))?;
    let inquiry = Inquiry { job, github, repository: &repository, issue: &issue, run: &run };

    let (earlier, lineage) = inquiry.lineage(&claim).await?;
    let threads = github.threads_of(name, &issue).await?;
    let (ask, proof, facts) = inquiry.prove(&lineage, &threads).await?;
    let branch =
        facts.as_ref().map_or_else(|| names::work_branch(issue.number), |facts| facts.pull.head.branch.clone());
    if claim.head_branch.as_ref().is_some_and(|claimed| *claimed != branch) {
        return Err(Finding::failed(Gate::Trigger, "the input `head_branch` is not the branch of this request").into());
    }

    let mut other_findings = vec![Finding::passed(Gate::Trigger, format!("GitHub shows it at {}", proof.at))];
    let linked = match &facts {
        Some(facts) => inquiry.issue_of(&facts.pull).await?,
        None => {
            let (events, pulls) =
                tokio::try_join!(github.issue_events(name, issue.number), github.pulls_from(name, &branch))?;
            other_findings.extend(authority::withdrawal(&proof, &events, &pulls));
            pulls.iter().find(|pull| pull.is_open()).map(PullRequest::as_issue)
        }
    };
    other_findings.extend(linked.as_ref().and_then(gates::linked_veto));
    // A summary was not there to be cancelled while CI ran, and it changes nothing.
    if !matches!(ask, Ask::CiSummary) {
        other_findings.push(inquiry.cancellation(&proof, &threads, linked.as_ref()).await?);
    }
    let mut lost_to = None;
    if let Origin::Request(request) = claim.origin {
        lost_to = inquiry.rival(request, &proof).await?;
        other_findings.push(authority::duplicate(lost_to));
        if let (Ask::CiSummary, Some(facts)) = (&ask, &facts) {
            other_findings.push(gates::ci(facts, RequestId::commit_key(&facts.pull.head.sha) == request.key));
        }
    }

    let sender = proof.sender.as_ref();
    let takes_issue_text = matches!(ask, Ask::Label | Ask::ByHand { .. });
    let (sender_access, author_access) =
        github.access_of_both(name, sender, if takes_issue_text { issue.user.as_ref() } else { sender }).await?;
    let may_push = takes_issue_text || matches!(&ask, Ask::Command(order) if order.command.verb.pushes());
    let subject = match &facts {
        Some(facts) => Subject::Pull { facts, pushes: may_push },
        None if takes_issue_text => Subject::Issue { author_access, by_label: matches!(ask, Ask::Label) },
        None => Subject::IssueByCommand,
    };
    let sender = (!matches!(ask, Ask::CiSummary)).then_some((sender, sender_access));
    let judgement = gates::admit(Candidate { issue: &issue, sender, subject, other_findings });
    progress.note_gates(&judgement.findings);
    let admitted =
        judgement.decision.map_err(|finding| Halt::Stop(Box::new(Stop::Unauthorised { finding, lost_to })))?;
    say!(
        "gates passed: {}",
        judgement.findings.iter().map(|finding| finding.gate.to_string()).collect::<Vec<_>>().join(", ")
    );
    let pull = facts.map(|facts| facts.pull);
    Ok(Authorised { admitted, claim, repository, ask, proof, lineage, pull, linked, threads, earlier, may_push })
}

struct Inquiry<'a> {
    job: &'a Job,
    github: &'a GitHub,
    repository: &'a Repository,
    issue: &'a Issue,
    run: &'a Run,
}

impl Inquiry<'_> {
    /// A continuation's proof is an earlier run that asked for it. Its authority is that of the first run's trigger.
    async fn lineage(&self, claim: &Claim) -> Result<(Option<Saved>, Lineage), Halt> {
        let own = Lineage {
            number: claim.issue,
            root: claim.origin.clone(),
            root_run: self.run.id,
            revision: 0,
            resumed: false,
        };
        let Origin::Request(request) = claim.origin else { return Ok((None, own)) };
        authority::title(request, self.repository.id, self.run)?;
        if request.kind != Kind::After {
            return Ok((None, own));
        }
        let saved = match Error::unless_gone(self.github.run(&self.job.repository, request.key).await)? {
            Some(run) => Saved::load(self.github, self.repository, &run).await?,
            None => None,
        };
        match saved.as_ref().and_then(Saved::next_lineage).filter(|lineage| lineage.number == claim.issue) {
            Some(lineage) => Ok((saved, lineage)),
            None => Err(Finding::failed(
                Gate::Trigger,
                format!("run {} left nothing that asks to be continued", request.key),
            )
            .remedy("To go on, comment `/ai-retry`.")
            .into()),
        }
    }

    async fn prove(&self, lineage: &Lineage, threads: &[Thread]) -> Result<(Ask, Proof, Option<PullFacts>), Halt> {
        let (name, number) = (&self.job.repository, self.issue.number);
        let request = match &lineage.root {
            Origin::Request(request) => *request,
            Origin::ByHand { task, instruction } => {
                let proof = Proof { sender: self.run.actor.clone(), at: self.run.created_at };
                return Ok((Ask::ByHand { task: *task, instruction: instruction.clone() }, proof, None));
            }
        };
        match request.kind {
            Kind::Label => {
                let (first_run, events) =
                    tokio::try_join!(self.github.run(name, lineage.root_run), self.github.issue_events(name, number))?;
                Ok((Ask::Label, authority::label(request, &first_run, &events)?, None))
            }
            Kind::Comment | Kind::Review | Kind::Inline => {
                let order = authority::order(request, threads, self.issue.is_pull())?;
                let facts = match self.issue.is_pull() {
                    true => Some(self.github.pull_facts(self.repository, number, order.command.verb.pushes()).await?),
                    false => None,
                };
                Ok((Ask::Command(order.clone()), order.proof, facts))
            }
            Kind::Ci if self.issue.is_pull() => {
                let facts = self.github.pull_facts(self.repository, number, false).await?;
                let proof = authority::ci_failure(&self.github.runs_of_commit(name, &facts.pull.head.sha).await?)?;
                Ok((Ask::CiSummary, proof, Some(facts)))
            }
            Kind::Ci | Kind::Held | Kind::After => {
                Err(Finding::failed(Gate::Trigger, "no run is made for such a request").into())
            }
        }
    }

    async fn issue_of(&self, pull: &PullRequest) -> Result<Option<Issue>, Error> {
        match pull.issue() {
            Some(issue) => Error::unless_gone(self.github.issue(&self.job.repository, issue).await),
            None => Ok(None),
        }
    }

    /// The server may be asleep, or its call to cancel the run too late.
    async fn cancellation(&self, proof: &Proof, threads: &[Thread], linked: Option<&Issue>) -> Result<Finding> {
        let elsewhere = match linked {
            Some(linked) => self.github.threads_of(&self.job.repository, linked).await?,
            None => Vec::new(),
        };
        for account in [threads, &elsewhere].into_iter().flat_map(|threads| authority::cancellers(proof, threads)) {
            if self.github.access(&self.job.repository, Some(account)).await? == Access::Write {
                return Ok(Finding::failed(Gate::Cancelled, format!("`{}` cancelled it", account.login))
                    .remedy("To go on, comment `/ai-retry`."));
            }
        }
        Ok(Finding::passed(Gate::Cancelled, "no maintainer has cancelled it"))
    }

    /// The list lags. Once it shows this run, it is taken to show the older ones.
    async fn rival(&self, request: RequestId, proof: &Proof) -> Result<Option<u64>> {
        for pause in LIST_PAUSES {
            let runs = self.github.runs_since(&self.job.repository, proof.at.as_second() - SLACK).await?;
            if let Some(rival) = authority::rival(request, proof, self.run, &runs) {
                return Ok(Some(rival));
            }
            ensure!(
                runs.len() < GitHub::MAX_LISTED_RUNS,
                "too many runs have followed the trigger to rule out a replay."
            );
            if runs.iter().any(|listed| listed.id == self.run.id) {
                return Ok(None);
            }
            say!("waiting for GitHub to list this run");
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
        bail!("GitHub does not list this run, so a duplicate cannot be ruled out.")
    }
}
