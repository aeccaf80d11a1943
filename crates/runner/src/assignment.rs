//! A request once it is authorised. Nothing that happens on GitHub afterwards changes its text.

use labelwright_core::{
    brief::Brief,
    ci::Failure,
    dispatch::{Budget, Origin},
    feedback::Feedback,
    guards::Violation,
    labels::TaskType,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub brief: Brief,
    pub budget: Budget,
    /// The commit of the default branch that the policy and engine scripts come from.
    pub trusted: String,
    pub position: Position,
    /// Missing for `try`.
    pub lineage: Option<Lineage>,
    /// The number of the folder under `.harness/` that is this request's own.
    pub trace: Option<u64>,
    /// It adds to a pull request that exists, so it must change something and leaves the description alone.
    pub is_round: bool,
    /// The round goes on with the change that opened the pull request.
    pub revises_issue_work: bool,
    /// A person opened the pull request.
    pub is_theirs: bool,
    /// `plan.md` is on the branch already, perhaps edited by a maintainer.
    pub plan_is_committed: bool,
    /// The commit that the planner saw. A `plan.md` that has changed since is a person's work.
    pub planned_at: String,
    /// The issue is an outsider's, and its text is committed beside the plan.
    pub is_adopted: bool,
    /// The feedback that this run must answer.
    pub feedback: Option<Feedback>,
    pub ci_failures: Vec<Failure>,
    /// What the previous round's review and checks found.
    pub findings: Option<String>,
    /// Those of the published change that this run goes on with, which it must not wash away.
    pub earlier_flags: Vec<Violation>,
}

/// Where the work starts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    pub branch: String,
    pub base: String,
    /// The commit that the patch applies to.
    pub start: String,
    /// Where the work branch left the base. The review covers everything since.
    pub fork_point: String,
    /// The work branch's head, if there is such a branch.
    pub head: Option<String>,
}

/// The act of a person that this run goes back to, and how far it has come since.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lineage {
    /// The issue or pull request on which it was asked for.
    pub number: u64,
    pub root: Origin,
    pub root_run: u64,
    pub revision: u32,
    /// It has already been continued once because the branch moved.
    pub resumed: bool,
}

impl Assignment {
    pub fn new(brief: Brief, trusted: String, position: Position) -> Self {
        Self {
            brief,
            budget: Budget::default(),
            trusted,
            planned_at: position.start.clone(),
            position,
            lineage: None,
            trace: None,
            is_round: false,
            revises_issue_work: false,
            is_theirs: false,
            plan_is_committed: false,
            is_adopted: false,
            feedback: None,
            ci_failures: Vec::new(),
            findings: None,
            earlier_flags: Vec::new(),
        }
    }

    pub fn task(&self) -> TaskType {
        self.brief.task.value
    }

    /// The change is all that the branch does for its issue, and not one command's addition to it.
    pub fn is_issue_work(&self) -> bool {
        !self.is_round || self.revises_issue_work
    }

    pub fn needs_proof(&self) -> bool {
        self.task() == TaskType::Bugfix && self.is_issue_work()
    }

    /// The lineage, if a server follows this run and can start another.
    pub fn followed(&self) -> Option<&Lineage> {
        self.lineage.as_ref().filter(|lineage| matches!(lineage.root, Origin::Request(_)))
    }
}
