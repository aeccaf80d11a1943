//! Going on from what an earlier run left in its artifact.

use anyhow::Result;
use labelwright_core::{
    entities::{Repository, Run},
    names,
    outcome::Next,
    plan::Plan,
    progress::Stop,
    review::Verdict,
};
use labelwright_github::GitHub;

use super::Halt;
use crate::{
    assignment::{Assignment, Lineage},
    journal::{self, Journal, State},
};

pub struct Saved {
    assignment: Assignment,
    state: State,
    patch: Vec<u8>,
}

impl Saved {
    /// Nothing unless the run was authorised and its artifact is still there.
    pub async fn load(github: &GitHub, repository: &Repository, run: &Run) -> Result<Option<Self>> {
        Ok(Self::load_artifact(github, repository, run).await?.flatten())
    }

    /// The outer value is missing if the artifact is gone.
    pub async fn load_artifact(github: &GitHub, repository: &Repository, run: &Run) -> Result<Option<Option<Self>>> {
        // Any other workflow, or this one on another branch, could have put anything under that name.
        let is_ours = run.path.split('@').next() == Some(&format!(".github/workflows/{}", names::WORKFLOW))
            && run.head_branch.as_ref() == Some(&repository.default_branch);
        if !is_ours {
            return Ok(Some(None));
        }
        let files = github.artifact(&repository.full_name, run.id, &names::work_artifact(run.attempt())).await?;
        Ok(files.map(|mut files| {
            let mut state: State = serde_json::from_slice(files.get(journal::STATE)?).ok()?;
            Some(Self {
                assignment: state.assignment.take()?,
                state,
                patch: files.remove(journal::PATCH).unwrap_or_default(),
            })
        }))
    }

    pub fn has_plan(&self) -> bool {
        self.state.progress.plan.is_some()
    }

    /// A review or a posted plan leaves nothing to go on from, and does not hide the run before it.
    pub fn was_only_words(&self) -> bool {
        self.state.is_published && self.assignment.is_round && !self.assignment.task().changes_code()
    }

    /// The folder whose `plan.md` this run's plan is.
    pub fn committed_plan(&self) -> Option<u64> {
        self.assignment.trace.filter(|_| self.assignment.plan_is_committed || self.state.is_published)
    }

    /// Returns whether that changed it.
    pub fn replace_plan(&mut self, plan: Plan) -> bool {
        self.state.progress.plan.replace(plan.clone()) != Some(plan)
    }

    /// The lineage of the continuation that this run asked for, if it asked for one.
    pub fn next_lineage(&self) -> Option<Lineage> {
        let lineage = self.assignment.lineage.clone()?;
        Some(match self.state.progress.next()? {
            Next::Resume => Lineage { resumed: true, ..lineage },
            Next::Revise => Lineage { revision: lineage.revision + 1, resumed: false, ..lineage },
        })
    }

    /// Keeps all that need not be done again. `fresh` says where things stand now.
    /// With `has_news`, a maintainer has said something that the generator must hear.
    pub fn go_on(self, fresh: Assignment, has_news: bool, journal: &mut Journal) -> Result<Assignment, Halt> {
        let Self { assignment: old, state: State { progress, is_published, patch_conflicts, .. }, patch } = self;
        let verdict = progress.final_review().and_then(Result::ok).map(|review| review.verdict);
        if is_published && !old.task().changes_code() {
            return Err(Stop::NoChange(
                "The last plan was published. Edit it, then `/ai-approve` or `/ai-reject` it.".into(),
            )
            .into());
        }
        if is_published && verdict == Some(Verdict::Pass) && !has_news {
            return Err(Stop::NoChange(
                "The last change was published and passed, so there is nothing to retry.".into(),
            )
            .into());
        }
        // A patch that was parked is unchanged, so it is only checked again, whatever its review said.
        let must_revise =
            verdict.is_some_and(|verdict| verdict != Verdict::Pass) && progress.next() != Some(Next::Resume);
        let is_spent = is_published || patch_conflicts || matches!(progress.stop, Some(Stop::Violations(_)));
        let keeps_patch = !is_spent && !patch.is_empty();
        if keeps_patch {
            journal.set_patch(&patch)?;
        }
        let findings = progress.review_with_check_output().filter(|_| must_revise).or(old.findings.clone());
        journal.progress().summary =
            progress.summary.filter(|_| !must_revise && !has_news && (keeps_patch || is_published));
        journal.progress().plan = progress.plan;
        Ok(Assignment {
            revises_issue_work: old.is_issue_work(),
            position: if keeps_patch { old.position } else { fresh.position },
            is_round: old.is_round || is_published,
            plan_is_committed: old.plan_is_committed || is_published,
            feedback: old.feedback.filter(|_| !is_published),
            findings,
            earlier_flags: if is_published { progress.flags } else { old.earlier_flags },
            brief: old.brief,
            planned_at: old.planned_at,
            trace: old.trace,
            is_adopted: old.is_adopted,
            ..fresh
        })
    }
}
