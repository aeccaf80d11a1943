//! What a run has achieved so far, saved after every step in the folder that one job hands to the next.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use labelwright_core::{
    outcome::{Conclusion, Outcome},
    progress::{Progress, Stop},
};
use serde::{Deserialize, Serialize};

use crate::{
    assignment::Assignment,
    git::Git,
    log::{REDACTOR, say},
    workspace::Workspace,
};

pub const STATE: &str = "state.json";
const PLAN: &str = "plan.md";
pub const PATCH: &str = "patch.diff";
const REVIEW: &str = "review.md";
const OUTCOME: &str = "outcome.json";

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub assignment: Option<Assignment>,
    pub progress: Progress,
    pub is_published: bool,
    /// The patch does not apply to what people have pushed since.
    pub patch_conflicts: bool,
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
        // An outcome is written first and last, so a folder without one holds somebody's own files.
        let theirs = [PLAN, PATCH, REVIEW].into_iter().find(|name| folder.join(name).exists());
        if let Some(name) = theirs.filter(|_| !hands_over && !folder.join(OUTCOME).exists()) {
            bail!(
                "{} is not from an earlier run, and would be overwritten; choose another folder",
                folder.join(name).display()
            );
        }
        for stale in [PLAN, REVIEW].map(|name| folder.join(name)).into_iter().filter(|path| path.exists()) {
            fs::remove_file(stale)?;
        }
        let journal = Self { folder, state: State::default(), hands_over };
        if !hands_over {
            journal.write_outcome(&Outcome::new(Conclusion::Failed, "The run has not finished."))?;
        }
        journal.set_patch(b"")?;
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

    pub fn set_patch(&self, patch: &[u8]) -> Result<()> {
        replace(&self.patch(), |draft| Ok(fs::write(draft, patch)?))
    }

    pub fn set_patch_between(&self, git: &Git, start: &str, tree: &str) -> Result<()> {
        write_patch(&self.folder, git, start, tree)
    }

    pub fn outcome(&self) -> Outcome {
        self.state.progress.outcome(self.state.assignment.as_ref().map(Assignment::task))
    }

    /// A patch that is kept but not published has not passed the guards, so it may hold a secret.
    fn redact_patch(&self) -> Result<()> {
        let redact = |line: &[u8]| match str::from_utf8(line) {
            Ok(added) if added.starts_with('+') => REDACTOR.apply(added).into_bytes(),
            _ => line.to_vec(),
        };
        let patch = BufReader::new(File::open(self.patch())?);
        replace(&self.patch(), |draft| {
            let mut draft = BufWriter::new(File::create(draft)?);
            for line in patch.split(b'\n') {
                draft.write_all(&[redact(&line?), vec![b'\n']].concat())?;
            }
            Ok(draft.flush()?)
        })
    }

    /// Records why the work stopped, if it did. Returns whether another stage follows.
    pub fn settle(&mut self, worked: Result<bool, Stop>) -> Result<bool> {
        let proceeds = worked.map_err(|stop| self.state.progress.stop = Some(stop)).unwrap_or(false);
        if self.state.progress.stop.is_some() && self.patch().exists() {
            self.redact_patch()?;
        }
        self.save().map(|()| proceeds)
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
    write_patch(folder, workspace.repository(), workspace.start(), &tree).map(|()| tree)
}

fn write_patch(folder: &Path, git: &Git, start: &str, tree: &str) -> Result<()> {
    replace(&folder.join(PATCH), |draft| git.write_patch(start, tree, File::create(draft)?))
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
