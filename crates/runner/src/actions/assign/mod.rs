//! Builds the assignment from GitHub. The server's own brief, in the `prompt` input, is for people to read.

mod approval;
mod context;
mod retry;

use labelwright_core::{
    authority::Order,
    brief::Brief,
    command::Verb,
    gates::{Finding, Gate},
    labels::TaskType,
};
use labelwright_github::GitHub;

use super::{
    Halt, Job,
    authorise::{Ask, Authorised},
    branches::Branches,
    saved::Saved,
};
use crate::{assignment::Assignment, git::Git, journal::Journal};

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
            return earlier.go_on(blank, false, journal);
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
            Ask::Command(order) if order.command.verb == Verb::Retry => self.retry(order, blank, journal).await,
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
            _ => {
                self.mind_waiting_plan(verb, &blank, journal)?;
                Assignment { brief: self.pull_brief(&order.proof).await?, is_round: true, ..blank }
            }
        };
        assignment.brief = self.with_thread(assignment.brief, order).await?;
        assignment.brief = instructed(assignment.brief.for_verb(verb), order);
        match verb {
            Verb::Fix => Ok(self.with_ci(assignment, journal).await?),
            Verb::ApplyReview => {
                let feedback = self.feedback(&self.authorised.threads, &order.proof).await?;
                Ok(Assignment {
                    brief: assignment.brief.clone().with_feedback(&feedback),
                    feedback: Some(feedback),
                    ..assignment
                })
            }
            _ => Ok(assignment),
        }
    }
}

fn instructed(brief: Brief, order: &Order) -> Brief {
    brief.instructed(&order.command.instruction, order.proof.sender.as_ref(), order.thread.location.as_ref())
}
