//! `try`: the whole pipeline on a copy of a local repository's `HEAD`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use labelwright_core::{brief::Brief, labels::TaskType, outcome::Conclusion, progress::Stop};

use crate::{
    assignment::{Assignment, Position},
    git::{Git, Remote, Run},
    journal::Journal,
    log::say,
    stages::{self, Bench, Stage},
};

#[derive(Args)]
pub struct Options {
    /// The repository. Its working tree is neither read nor changed
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// feature, bugfix, test, docs or plan
    #[arg(long, value_name = "TYPE", default_value = "feature")]
    task: TaskType,
    /// Where plan.md, patch.diff, review.md and outcome.json go
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A policy to use instead of the committed .github/labelwright.toml
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The request, as an issue would put it, or - to read it from standard input
    text: String,
}

/// Returns whether the result is `ready` or `no_change`.
pub async fn run(options: Options) -> Result<bool> {
    let text = match options.text.as_str() {
        "-" => io::read_to_string(io::stdin()).context("reading the request")?,
        text => text.to_owned(),
    };
    let mut journal = Journal::begin(&options.out, false)?;
    let worked = stages::unless_cancelled(work(&options, Brief::typed(options.task, &text), &mut journal)).await;
    journal.settle(worked.map_err(|error| Stop::Failed(format!("{error:#}"))))?;

    let outcome = journal.progress().outcome(Some(options.task));
    journal.write_outcome(&outcome)?;
    say!("== {}\n{}", outcome.result, outcome.reason);
    say!("{} model requests; the files are in {}", outcome.usage.requests, options.out.display());
    if matches!(outcome.result, Conclusion::Ready | Conclusion::Draft) && journal.patch_bytes()? > 0 {
        say!("to take the change: git apply {}", journal.patch().display());
    }
    Ok(matches!(outcome.result, Conclusion::Ready | Conclusion::NoChange))
}

async fn work(options: &Options, brief: Brief, journal: &mut Journal) -> Result<bool> {
    ensure!(!brief.title.value.is_empty(), "the request is empty.");
    let (source, head) = find_head(&options.repo).with_context(|| format!("reading {}", options.repo.display()))?;
    say!("working on a copy of commit {}", &head[..12]);
    let git = Git::new(Remote::default())?;
    git.copy(&mut users_git(&source), &head).context("copying the commit")?;
    let policy = match &options.policy {
        Some(path) => fs::read(path)
            .map_err(Into::into)
            .and_then(stages::parse_policy)
            .with_context(|| format!("reading {}", path.display()))?,
        None => stages::read_policy(&git, &head)?,
    };
    let position = Position {
        branch: String::new(),
        base: String::new(),
        start: head.clone(),
        fork_point: head.clone(),
        head: None,
    };
    let assignment = Assignment::new(brief, head, position);
    let bench = Bench::new(assignment, git, policy, &[source, options.out.clone()]).await?;
    for stage in [Stage::Plan, Stage::Implement, Stage::Evaluate] {
        if !bench.run(stage, journal).await? {
            break;
        }
    }
    Ok(false)
}

/// With the user's own configuration, which says whose repositories are safe and how to reach a partial clone's files.
fn users_git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    git
}

/// The repository's root and its current commit.
fn find_head(folder: &Path) -> Result<(PathBuf, String)> {
    let ask = |question: &[&str]| users_git(folder).arg("rev-parse").args(question).line();
    let root = ask(&["--show-toplevel"])?.into();
    Ok((root, ask(&["--verify", "HEAD^{commit}"]).ok().context("the repository has no commit yet.")?))
}
