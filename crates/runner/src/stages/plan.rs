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
    if bench.assignment.brief.task.value != TaskType::Plan {
        Role::ALL.into_iter().try_for_each(|role| engine::check_ready(bench, role))?;
    }
    let workspace = Workspace::new(&bench.git, &bench.assignment.position.start)?;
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
