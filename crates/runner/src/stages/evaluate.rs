//! The patch meets a clean tree, the checks run again, and the evaluator reviews it.

use anyhow::Result;
use labelwright_core::{
    outcome::{CheckResult, failed_checks},
    policy::Role,
    progress::Stop,
    review,
};

use super::Bench;
use crate::{
    checks, engine::Agent, guards::Findings, journal::Journal, log::say, prompts, proof, workspace::Workspace,
};

pub async fn run(bench: &Bench, journal: &mut Journal) -> Result<Option<Stop>> {
    let plan = journal.progress().plan.clone();
    let start = &bench.assignment.position.start;
    let tree = bench.git.apply(start, &journal.patch())?;
    let Findings { blocking, flags } = bench.guard(&tree, journal)?;
    if !blocking.is_empty() {
        return Ok(Some(Stop::Violations(blocking)));
    }

    let results = check_clean_copy(bench, &tree).await?;
    if bench.assignment.is_theirs && bench.assignment.task().changes_code() && !failed_checks(&results).is_empty() {
        say!("running the checks without the patch, to see which failures are new");
        let before = check_clean_copy(bench, start).await?;
        journal.progress().failing_before = failed_checks(&before).into_iter().map(str::to_owned).collect();
    }
    let mut prompt = prompts::evaluator(bench, plan.as_ref(), &tree, &results, &flags)?;
    if bench.assignment.task().changes_code() {
        let evidence = proof::find(bench, &tree, &results, journal).await?;
        say!("proof: {}", evidence.proof());
        prompt += &prompts::evidence(&evidence);
        (journal.progress().evidence, journal.progress().needs_proof) =
            (Some(evidence), bench.assignment.needs_proof());
    }
    journal.progress().flags = flags;
    (journal.progress().checks, journal.progress().checked_tree) = (results, Some(tree.clone()));
    journal.save()?;

    // The checks ran the patch's own code, which could have left things for the evaluator to find.
    let workspace = Workspace::new(&bench.git, start)?;
    workspace.check_out(&tree)?;
    let review = match Agent::new(bench, Role::Evaluator, &workspace)?.ask_for(&prompt, review::parse, journal).await {
        Ok(review) => review.map_err(|problem| format!("the evaluator twice gave an unusable review: {problem}.")),
        Err(error) => Err(format!("{error:#}")),
    };
    match &review {
        Ok(review) => say!("evaluator: {}", review.verdict),
        Err(problem) => say!("no review: {problem}"),
    }
    journal.progress().review = Some(review);
    Ok(None)
}

async fn check_clean_copy(bench: &Bench, tree: &str) -> Result<Vec<CheckResult>> {
    checks::run(bench, &checks::clean_copy(bench, &bench.assignment.position.start, tree).await?, tree).await
}
