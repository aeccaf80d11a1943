//! The policy's setup and checks, run in the sandbox.

use std::time::Instant;

use anyhow::{Result, bail};
use labelwright_core::{
    outcome::{CheckResult, CheckStatus},
    text::{code, excerpt, fenced},
};

use crate::{
    log::{REDACTOR, say},
    sandbox::{Finished, Rights},
    stages::Bench,
    workspace::Workspace,
};

const KEPT_OUTPUT_BYTES: usize = 6_000;

/// Runs before any patch is in the tree, so that nothing a model wrote ever has the network.
async fn set_up(bench: &Bench, workspace: &mut Workspace<'_>) -> Result<()> {
    for command in &bench.policy.setup {
        say!("setup: {command}");
        let finished =
            bench.sandbox.script(workspace, command, Rights::Setup, bench.policy.limits.command_timeout).await?;
        if !finished.succeeded() {
            bail!(
                "the setup command {} {}:\n\n{}",
                code(command),
                finished.ending(),
                fenced("text", &kept_output(&finished))
            );
        }
    }
    match bench.policy.setup.is_empty() {
        true => Ok(()),
        false => workspace.settle_after_setup(),
    }
}

/// A workspace that was set up at `commit` and holds `tree`, and in which nothing else has run.
pub async fn clean_copy<'a>(bench: &'a Bench, commit: &'a str, tree: &str) -> Result<Workspace<'a>> {
    let mut workspace = Workspace::new(&bench.git, commit)?;
    set_up(bench, &mut workspace).await?;
    workspace.check_out(tree)?;
    Ok(workspace)
}

/// Runs every check on `tree`, which the workspace holds before and after.
pub async fn run(bench: &Bench, workspace: &Workspace<'_>, tree: &str) -> Result<Vec<CheckResult>> {
    let mut results = Vec::new();
    for check in &bench.policy.checks {
        say!("check {}: {}", check.name, check.run);
        let start = Instant::now();
        let finished =
            bench.sandbox.script(workspace, &check.run, Rights::Write, bench.policy.limits.command_timeout).await?;
        let seconds = (start.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        let (status, output) = match finished.code {
            Some(0) => (CheckStatus::Passed, String::new()),
            Some(_) => (CheckStatus::Failed, kept_output(&finished)),
            None => (CheckStatus::TimedOut, kept_output(&finished)),
        };
        say!("check {}: {status}\n{output}", check.name);
        results.push(CheckResult { name: check.name.clone(), status, seconds, output });
        // A check that rewrites source must not make the next one pass on code that will not be published.
        workspace.check_out(tree)?;
    }
    workspace.remove_new_files()?;
    Ok(results)
}

fn kept_output(finished: &Finished) -> String {
    excerpt(&REDACTOR.apply(finished.output().trim_end()), KEPT_OUTPUT_BYTES)
}
