//! Builds the assignment from GitHub. The server's own brief, in the `prompt` input, is for people to read.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use labelwright_core::{
    authority::{self, Order, Proof},
    brief::Brief,
    ci::Ci,
    command::Verb,
    entities::{Access, Issue, PullRequest},
    feedback::{self, Feedback, Rules},
    gates::{self, Finding, Gate},
    labels::TaskType,
    names,
    plan::Plan,
    progress::Stop,
    request_id::{Kind, RequestId},
};
use labelwright_github::GitHub;

use super::{
    Halt, Job,
    authorise::{Ask, Authorised},
    branches::Branches,
    saved::Saved,
};
use crate::{assignment::Assignment, git::Git, journal::Journal, log::say};

/// As long as the workflow keeps its artifacts, and as long again for a request to start afresh.
const RETRY_SECONDS: i64 = 60 * 24 * 60 * 60;

pub struct Assigner<'a> {
    pub job: &'a Job,
    pub github: &'a GitHub,
    pub git: &'a Git,
    pub authorised: &'a Authorised,
    pub branches: &'a Branches,
}

impl Assigner<'_> {
    pub async fn assign(&self, earlier: Option<Saved>, journal: &mut Journal) -> Result<Assignment, Halt> {
        let Self { authorised, branches, .. } = self;
        let brief = Brief::of_issue(&self.job.repository, authorised.admitted.issue()).without_text();
        let blank = Assignment {
            budget: authorised.claim.budget,
            lineage: Some(authorised.lineage.clone()),
            trace: Some(authorised.number()),
            is_theirs: branches.open_pull().is_some_and(|pull| !pull.is_ours()),
            ..Assignment::new(brief, branches.trusted.clone(), branches.position(self.job, self.github).await?)
        };
        if let Some(earlier) = earlier {
            if authorised.lineage.revision > branches.policy.revisions {
                return Err(Finding::failed(Gate::Trigger, "the policy allows no further revision").into());
            }
            return earlier.go_on(blank, journal);
        }
        match &authorised.ask {
            Ask::Label => Ok(Assignment { brief: self.vouched_brief(authorised.number()).await?, ..blank }),
            Ask::ByHand { task, instruction } => {
                let brief = self.vouched_brief(authorised.number()).await?.instructed(
                    instruction,
                    authorised.proof.sender.as_ref(),
                    None,
                );
                let brief = task
                    .iter()
                    .fold(brief, |brief, task| brief.with_task(*task, "the maintainer who ran the workflow"));
                Ok(Assignment { brief, ..blank })
            }
            Ask::CiSummary => {
                let brief = self.pull_brief(&authorised.proof).await?.with_task(TaskType::CiSummary, "a failed CI run");
                Ok(self.with_ci(Assignment { brief, is_round: true, ..blank }, journal).await?)
            }
            Ask::Command(order) if order.command.verb == Verb::Retry => {
                let retried = self.retry(blank, journal).await?;
                Ok(Assignment { brief: instructed(retried.brief.clone(), order), ..retried })
            }
            Ask::Command(order) => self.command(order, blank, journal).await,
        }
    }

    async fn command(&self, order: &Order, blank: Assignment, journal: &mut Journal) -> Result<Assignment, Halt> {
        let verb = order.command.verb;
        let mut assignment = match verb {
            Verb::Approve => self.approved_plan(order, blank, journal).await?,
            Verb::Adopt => {
                let issue = self.branches.issue.unwrap_or(self.authorised.number());
                let brief = Brief::of_issue(&self.job.repository, &self.unchanged_issue(issue, &order.proof).await??);
                Assignment { brief, is_adopted: true, trace: Some(issue), ..blank }
            }
            _ => Assignment { brief: self.pull_brief(&order.proof).await?, is_round: true, ..blank },
        };
        assignment.brief = instructed(assignment.brief.for_verb(verb), order);
        match verb {
            Verb::Fix => Ok(self.with_ci(assignment, journal).await?),
            Verb::ApplyReview => {
                let feedback = self.feedback(&order.proof).await?;
                Ok(Assignment {
                    brief: assignment.brief.clone().with_feedback(&feedback),
                    feedback: Some(feedback),
                    ..assignment
                })
            }
            _ => Ok(assignment),
        }
    }

    /// The issue as it is now, or why that may not be what the sender saw.
    async fn unchanged_issue(&self, number: u64, proof: &Proof) -> Result<Result<Issue, Finding>> {
        let name = &self.job.repository;
        // The history is read after the text, so it shows every edit that the text holds.
        let issue = self.github.issue(name, number).await?;
        let (edit, events) =
            tokio::try_join!(self.github.last_body_edit(name, number), self.github.issue_events(name, number))?;
        Ok(authority::frozen(proof, edit.as_ref(), &events).into_result().map(|()| issue))
    }

    /// The text of an issue by someone with write access, unchanged since the trigger.
    async fn vouched_brief(&self, number: u64) -> Result<Brief, Halt> {
        let issue = self.unchanged_issue(number, &self.authorised.proof).await??;
        gates::author(issue.user.as_ref(), &self.github.access(&self.job.repository, issue.user.as_ref()).await?)
            .into_result()?;
        Ok(Brief::of_issue(&self.job.repository, &issue))
    }

    /// A pull request's text is only context, and bots keep editing it. So it is left out where an issue's would be refused.
    async fn pull_brief(&self, proof: &Proof) -> Result<Brief> {
        let (name, pull) = (&self.job.repository, self.authorised.admitted.issue());
        let is_ours = self.authorised.pull.as_ref().is_some_and(PullRequest::is_ours);
        let is_vouched = is_ours || self.github.access(name, pull.user.as_ref()).await? == Access::Write;
        Ok(match self.unchanged_issue(pull.number, proof).await? {
            Ok(pull) if is_vouched => Brief::of_issue(name, &pull),
            _ => {
                say!(
                    "the pull request's text is left out: it changed after the request, or its author has no write access"
                );
                Brief::of_issue(name, pull).without_text()
            }
        })
    }

    async fn with_ci(&self, assignment: Assignment, journal: &mut Journal) -> Result<Assignment> {
        let runs = self.github.runs_of_commit(&self.job.repository, &assignment.position.start).await?;
        let (state, ci_failures) = (Ci::of_commit(&runs), self.github.ci_failures(&self.job.repository, &runs).await?);
        if matches!(state, Ci::Held | Ci::NothingRan | Ci::Running) {
            journal.progress().notes.push(format!("{}, and there were no CI logs to read.", state.describe()));
        }
        Ok(Assignment { brief: assignment.brief.clone().with_ci(state, &ci_failures), ci_failures, ..assignment })
    }

    async fn feedback(&self, proof: &Proof) -> Result<Feedback> {
        let threads = &self.authorised.threads;
        let authors: HashMap<_, _> = threads
            .iter()
            .flat_map(|thread| &thread.remarks)
            .flat_map(|remark| &remark.author)
            .map(|author| (author.id, author))
            .collect();
        let mut writers = HashSet::new();
        for (id, author) in authors {
            writers
                .extend((self.github.access(&self.job.repository, Some(author)).await? == Access::Write).then_some(id));
        }
        Ok(feedback::gather(
            threads,
            &Rules { command_at: proof.at, writers: &writers, review_bots: &self.branches.policy.review_bots() },
        ))
    }

    /// The plan as it stood when it was approved, with the request that it answers.
    async fn approved_plan(&self, order: &Order, blank: Assignment, journal: &mut Journal) -> Result<Assignment, Halt> {
        let Self { git, branches, .. } = self;
        let no_plan = |reason: &str| {
            Finding::failed(Gate::Trigger, reason)
                .remedy("For a plan, label the issue `ai:plan` and `ai:ready`, or comment `/ai-adopt`.")
        };
        let issue = branches.issue.ok_or_else(|| no_plan("this is not the pull request of a plan"))?;
        if branches.open_pull().is_none() && branches.pulls.first().is_some_and(|pull| pull.merged_at.is_none()) {
            return Err(no_plan("the plan was rejected").into());
        }
        let approved = self.github.head_before(&self.job.repository, &branches.work, order.proof.at).await?;
        let approved = match approved {
            // The branch did not exist yet.
            Some(commit) if commit.bytes().all(|digit| digit == b'0') => &branches.base_head,
            Some(ref commit) => commit,
            None => &blank.position.start,
        };
        git.fetch(&[approved])?;
        let path = |name| format!("{}{name}", names::trace_folder(issue));
        let read = |name| {
            anyhow::Ok(git.file(approved, &path(name))?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        };
        journal.progress().plan =
            Some(read("plan.md")?.and_then(Plan::approved).ok_or_else(|| no_plan("there was no plan to approve"))?);

        let current = self.github.issue(&self.job.repository, issue).await?;
        let brief = match read("request.md")? {
            Some(frozen) => {
                Brief::of_issue(&self.job.repository, &current).with_frozen_text(&frozen, &path("request.md"))
            }
            None => self.vouched_brief(issue).await?,
        };
        Ok(Assignment {
            brief: brief.for_building(&current.labels),
            trace: Some(issue),
            plan_is_committed: true,
            ..blank
        })
    }

    /// Goes on from the latest run here that got as far as a plan. Otherwise does again what the latest was asked to do.
    async fn retry(&self, blank: Assignment, journal: &mut Journal) -> Result<Assignment, Halt> {
        let Self { job, github, authorised, .. } = self;
        let runs = github.runs_since(&job.repository, authorised.proof.at.as_second() - RETRY_SECONDS).await?;
        let is_here = |id: &RequestId| authorised.numbers().contains(&id.issue) && id.kind != Kind::Ci;
        let mut earlier: Vec<_> = runs
            .iter()
            .filter(|run| run.id < job.run)
            .filter_map(|run| Some((RequestId::of_run(run).filter(is_here)?, run)))
            .collect();
        earlier.sort_by_key(|(_, run)| run.id);
        let mut was_gone = false;
        // Of several runs for one request, the first did the work.
        for (id, run) in earlier
            .iter()
            .rev()
            .filter(|(id, run)| !earlier.iter().any(|(other, first)| other == id && first.id < run.id))
        {
            match Saved::load_artifact(github, &authorised.repository, run).await? {
                Some(Some(saved)) if saved.has_plan() => return saved.go_on(blank, journal),
                saved => was_gone |= saved.is_none(),
            }
            if let Some(assignment) = self.start_again(*id, blank.clone(), journal).await? {
                journal.progress().notes.extend(
                    was_gone.then(|| "The earlier run's saved work is gone, so this one started again.".to_owned()),
                );
                return Ok(assignment);
            }
        }
        Err(Stop::NoChange("No run here in the last 60 days left anything to retry.".into()).into())
    }

    /// Nothing for a request that only followed another, or that no maintainer made.
    async fn start_again(
        &self,
        id: RequestId,
        blank: Assignment,
        journal: &mut Journal,
    ) -> Result<Option<Assignment>, Halt> {
        let Self { job, github, authorised, .. } = self;
        if id.kind == Kind::Label {
            return Ok(Some(Assignment { brief: self.vouched_brief(id.issue).await?, trace: Some(id.issue), ..blank }));
        }
        let is_pull = (id.issue == authorised.number()) == authorised.pull.is_some();
        let order = authority::order(id, &github.threads(&job.repository, id.issue, is_pull).await?, is_pull).ok();
        let Some(order) = order.filter(|order| order.command.verb != Verb::Retry) else { return Ok(None) };
        if github.access(&job.repository, order.proof.sender.as_ref()).await? != Access::Write {
            return Ok(None);
        }
        if is_pull && authorised.pull.is_none() && order.command.verb != Verb::Approve {
            return Err(
                Stop::NoChange(format!("The last request was made on #{}, so retry it there.", id.issue)).into()
            );
        }
        // A retry stands for the text as it is now, except for an outsider's, which only `/ai-adopt` can vouch for.
        let at = if order.command.verb == Verb::Adopt { order.proof.at } else { authorised.proof.at };
        let order = Order { proof: Proof { at, ..order.proof }, ..order };
        Ok(Some(self.command(&order, blank, journal).await?))
    }
}

fn instructed(brief: Brief, order: &Order) -> Brief {
    brief.instructed(&order.command.instruction, order.proof.sender.as_ref(), order.location.as_ref())
}
