//! What a run has achieved so far, saved after every step in the folder that one job hands to the next.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use labelwright_core::{brief::Brief, dispatch::Budget, outcome::Outcome, progress::Progress};
use serde::{Deserialize, Serialize};

use crate::{
    log::{REDACTOR, say},
    workspace::Workspace,
};

const STATE: &str = "state.json";
const PLAN: &str = "plan.md";
const PATCH: &str = "patch.diff";
const REVIEW: &str = "review.md";
const OUTCOME: &str = "outcome.json";

/// The request once it is authorised. Its text and commits never change after this.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub issue: Option<u64>,
    pub brief: Brief,
    pub budget: Budget,
    /// The commit of the default branch that the policy and engine scripts come from.
    pub trusted: String,
    pub position: Position,
}

/// Where the work starts.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The commit that the patch applies to.
    pub start: String,
    /// Where the work branch left the base. The review covers everything since.
    pub fork_point: String,
    /// The work branch's head, if there is such a branch.
    pub head: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub assignment: Option<Assignment>,
    pub progress: Progress,
}

pub struct Journal {
    folder: PathBuf,
    pub state: State,
    /// `try` has no next job to hand its state to.
    hands_over: bool,
}

impl Journal {
    /// Starts afresh. What an earlier run left in the folder goes, so that it cannot pass for this one's.
    pub fn begin(folder: &Path, hands_over: bool) -> Result<Self> {
        let folder = prepare(folder)?;
        for name in [PLAN, REVIEW, OUTCOME] {
            if folder.join(name).exists() {
                fs::remove_file(folder.join(name))?;
            }
        }
        let journal = Self { folder, state: State::default(), hands_over };
        journal.write(PATCH, "")?;
        journal.save()?;
        Ok(journal)
    }

    /// Goes on from the previous job. If that left nothing, the state is empty.
    pub fn resume(folder: &Path) -> Result<Self> {
        let folder = prepare(folder)?;
        let state = match fs::read(folder.join(STATE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => State::default(),
            json => serde_json::from_slice(&json?).context("reading what the previous job handed over")?,
        };
        Ok(Self { folder, state, hands_over: true })
    }

    pub fn progress(&mut self) -> &mut Progress {
        &mut self.state.progress
    }

    pub fn patch(&self) -> PathBuf {
        self.folder.join(PATCH)
    }

    pub fn patch_bytes(&self) -> Result<u64> {
        Ok(self.patch().metadata().context("reading the patch")?.len())
    }

    pub fn save(&self) -> Result<()> {
        let progress = &self.state.progress;
        if let Some(plan) = &progress.plan {
            self.write(PLAN, &plan.to_string())?;
        }
        if let Some(review) = progress.review_text() {
            self.write(REVIEW, &review)?;
        }
        match self.hands_over {
            true => self.write(STATE, &serde_json::to_string_pretty(&self.state)?),
            false => Ok(()),
        }
    }

    /// Saves the workspace's changes as the patch, and returns the id of its tree.
    pub fn checkpoint(&self, workspace: &Workspace<'_>) -> Result<String> {
        save_patch(&self.folder, workspace)
    }

    /// Cancelling a run drops its work in mid-turn. The guard then saves the edits of that turn too.
    pub fn checkpoint_when_cancelled<'w>(&self, workspace: &'w Workspace<'w>) -> LastEdits<'w> {
        LastEdits(Some((self.folder.clone(), workspace)))
    }

    /// Counts against the run's cap on model requests.
    pub fn check_budget(&self, cap: u32) -> Result<()> {
        let lowered = self.state.assignment.as_ref().and_then(|assignment| assignment.budget.model_requests);
        let cap = lowered.map_or(cap, |lowered| lowered.min(cap));
        ensure!(self.state.progress.usage.requests < cap, "the run's limit of {cap} model requests is used up");
        Ok(())
    }

    pub fn write_outcome(&self, outcome: &Outcome) -> Result<()> {
        self.write(OUTCOME, &format!("{}\n", serde_json::to_string_pretty(outcome)?))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        replace(&self.folder.join(name), |draft| Ok(fs::write(draft, REDACTOR.apply(text))?))
    }
}

pub struct LastEdits<'w>(Option<(PathBuf, &'w Workspace<'w>)>);

impl LastEdits<'_> {
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for LastEdits<'_> {
    fn drop(&mut self) {
        if let Some((folder, workspace)) = &self.0
            && let Err(error) = save_patch(folder, workspace)
        {
            say!("the last edits could not be saved: {error:#}");
        }
    }
}

fn save_patch(folder: &Path, workspace: &Workspace<'_>) -> Result<String> {
    let tree = workspace.snapshot()?;
    replace(&folder.join(PATCH), |draft| {
        workspace.repository().write_patch(workspace.start(), &tree, File::create(draft)?)
    })?;
    Ok(tree)
}

/// A kill leaves the old file or the new one, never half of one.
fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = path.with_added_extension("part");
    write(&draft).and_then(|()| Ok(fs::rename(&draft, path)?)).with_context(|| format!("writing {}", path.display()))
}

fn prepare(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)
        .and_then(|()| folder.canonicalize())
        .with_context(|| format!("creating {}", folder.display()))
}
