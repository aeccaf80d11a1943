//! The planner reads the tree and writes the plan.

use anyhow::{Result, anyhow};
use labelwright_core::{
    labels::TaskType,
    plan::{self, Answer},
    policy::Role,
    progress::Stop,
};

use super::Bench;
use crate::{
    engine::{self, Agent},
    journal::Journal,
    log::say,
    prompts,
    workspace::Workspace,
};

pub async fn run(bench: &Bench, journal: &mut Journal) -> Result<Option<Stop>> {
    let assignment = &bench.assignment;
    if assignment.feedback.as_ref().is_some_and(|feedback| feedback.items.is_empty()) {
        return Ok(Some(Stop::NoChange("There is no open feedback to apply.".into())));
    }
    if assignment.task().changes_code() {
        Role::ALL.into_iter().try_for_each(|role| engine::check_ready(bench, role))?;
    }
    if journal.progress().plan.is_some() || assignment.task() == TaskType::Review {
        say!("no planning is needed");
        return Ok(None);
    }
    let workspace = Workspace::new(&bench.git, &assignment.position.start)?;
    if assignment.task() == TaskType::CiSummary {
        // The failing step and its log are worth posting without a cause.
        let diagnosis =
            async { Agent::new(bench, Role::Planner, &workspace)?.ask(&prompts::planner(bench)?, journal).await };
        let diagnosis = diagnosis.await.inspect_err(|error| say!("no diagnosis: {error:#}"));
        journal.progress().diagnosis = Some(diagnosis.unwrap_or_default());
        return Ok(None);
    }
    let mut planner = Agent::new(bench, Role::Planner, &workspace)?;
    let answer = planner.ask_for(&prompts::planner(bench)?, plan::parse, journal).await?;
    Ok(match answer.map_err(|problem| anyhow!("the planner twice gave an unusable plan: {problem}."))? {
        Answer::Plan(plan) => {
            say!("planned: {}", plan.goal());
            journal.progress().plan = Some(plan);
            None
        }
        Answer::NoChange(reason) => Some(Stop::NoChange(reason)),
        Answer::NeedsInformation(questions) => Some(Stop::NeedsInformation(questions)),
    })
}
