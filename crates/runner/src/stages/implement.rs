//! The generator edits the tree, and repairs what the guards and checks find.

use std::mem;

use anyhow::{Context, Result};
use labelwright_core::{
    guards, names,
    outcome::{Proof, failed_checks},
    policy::Role,
    progress::Stop,
};

use super::Bench;
use crate::{checks, engine::Agent, journal::Journal, log::say, prompts, proof, workspace::Workspace};

const REPAIR_ROUNDS: u32 = 2;

pub async fn run(bench: &Bench, journal: &mut Journal) -> Result<Option<Stop>> {
    if journal.progress().summary.is_some() || !bench.assignment.task().changes_code() {
        say!("there is nothing to implement");
        return Ok(None);
    }
    let plan = journal.progress().plan.clone().context("the `plan` job handed over no plan")?;
    let start = &bench.assignment.position.start;
    let begun = bench.git.apply(start, &journal.patch())?;
    let workspace = checks::clean_copy(bench, start, &begun).await?;
    let mut generator = Agent::new(bench, Role::Generator, &workspace)?;

    let (summary, mut tree) =
        work(&mut generator, &workspace, &prompts::generator(bench, &plan, &begun)?, journal).await?;
    let mut summaries = vec![summary?];
    let mut may_ask_for_proof = bench.assignment.needs_proof() && bench.policy.runs_tests();
    for round in 1..=REPAIR_ROUNDS {
        let Some(repair) = find_fault(bench, &workspace, &tree, &mut may_ask_for_proof, journal).await? else { break };
        say!("repair round {round} of {REPAIR_ROUNDS}");
        let summary;
        (summary, tree) = work(&mut generator, &workspace, &repair, journal).await?;
        match summary {
            Ok(summary) => summaries.push(summary),
            Err(error) => {
                // The patch so far is still worth a draft.
                say!("the repair stopped: {error:#}");
                break;
            }
        }
    }
    summaries.dedup();
    let summary = summaries.iter().map(|summary| summary.trim()).collect::<Vec<_>>().join("\n\n");

    let violations = bench.guard(&tree, journal)?.blocking;
    if !violations.is_empty() {
        return Ok(Some(Stop::Violations(violations)));
    }
    if !changes_anything(bench, &tree)? {
        return Ok(Some(Stop::NoChange(summary)));
    }
    journal.progress().summary = Some(summary);
    Ok(None)
}

/// The agent's summary or its failure, and the tree as it left it. The patch is saved either way.
async fn work(
    generator: &mut Agent<'_>,
    workspace: &Workspace<'_>,
    message: &str,
    journal: &mut Journal,
) -> Result<(Result<String>, String)> {
    let last_edits = journal.checkpoint_when_cancelled(workspace);
    let summary = generator.ask(message, journal).await;
    last_edits.disarm();
    Ok((summary, journal.checkpoint(workspace)?))
}

/// What the generator must be told to repair, if anything. Proof is asked for once.
async fn find_fault(
    bench: &Bench,
    workspace: &Workspace<'_>,
    tree: &str,
    may_ask_for_proof: &mut bool,
    journal: &mut Journal,
) -> Result<Option<String>> {
    let violations = bench.guard(tree, journal)?.blocking;
    if !violations.is_empty() {
        say!("guards: {}", guards::describe(&violations));
        return Ok(Some(prompts::repair_violations(&violations)));
    }
    if !changes_anything(bench, tree)? {
        return Ok(None);
    }
    let results = checks::run(bench, workspace, tree).await?;
    if !failed_checks(&results).is_empty() {
        return Ok(Some(prompts::repair_checks(&results)));
    }
    if !mem::take(may_ask_for_proof) {
        return Ok(None);
    }
    let evidence = proof::find(bench, tree, &results, journal).await?;
    Ok((evidence.proof() != Proof::Proven).then(|| prompts::repair_proof(&evidence)))
}

/// For an issue, earlier work on its branch counts, so that a run that adds nothing still checks and reviews it.
fn changes_anything(bench: &Bench, tree: &str) -> Result<bool> {
    let position = &bench.assignment.position;
    let paths = bench
        .git
        .changed_paths(if bench.assignment.is_round { &position.start } else { &position.fork_point }, tree)?;
    Ok(paths.iter().any(|path| names::is_implementation(path)))
}
