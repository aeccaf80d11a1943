//! What each role is told.

use std::fmt::Write;

use anyhow::Result;
use labelwright_core::{
    guards::{self, Violation},
    labels::TaskType,
    outcome::{CheckResult, CheckStatus},
    plan::Plan,
    policy::Role,
    proof::Evidence,
    text::{code, excerpt, fenced},
};

use crate::stages::Bench;

const FILE_LIST_BYTES: usize = 24_000;
const PLANNED_FILES_BYTES: usize = 120_000;
const DIFF_BYTES: usize = 240_000;

pub fn instructions(role: Role, task: TaskType) -> &'static str {
    match role {
        _ if task == TaskType::CiSummary => include_str!("../prompts/diagnosis.md"),
        Role::Planner => include_str!("../prompts/planner.md"),
        Role::Generator => include_str!("../prompts/generator.md"),
        Role::Evaluator => include_str!("../prompts/evaluator.md"),
    }
}

pub fn planner(bench: &Bench) -> Result<String> {
    let position = &bench.assignment.position;
    let files = excerpt(&bench.git.files(&position.start)?.join("\n"), FILE_LIST_BYTES);
    let mut prompt = format!("{}\n# Files in the repository\n{}\n", request(bench), fenced("text", &files));
    let earlier = bench.git.readable_diff(&position.fork_point, &position.start)?;
    if !earlier.is_empty() {
        let diff = fenced("diff", &excerpt(&earlier, DIFF_BYTES));
        write!(prompt, "\n# What this branch changes so far, already in the tree\nKeep what people added.\n{diff}\n")?;
    }
    Ok(prompt)
}

/// Holds the plan's files as they are in `tree`, which saves the request that reading them would cost.
pub fn generator(bench: &Bench, plan: &Plan, tree: &str) -> Result<String> {
    let mut prompt = format!("{}\n{plan}", request(bench));
    let begun = bench.git.readable_diff(&bench.assignment.position.start, tree)?;
    if !begun.is_empty() {
        write!(
            prompt,
            "\n# What an earlier run did, already in the tree\nGo on from there.\n{}\n",
            fenced("diff", &excerpt(&begun, DIFF_BYTES))
        )?;
    }
    if let Some(findings) = &bench.assignment.findings {
        write!(
            prompt,
            "\n# The plan has been carried out. Mend what its review found\n{}\n",
            fenced("markdown", findings)
        )?;
    }
    let mut room = PLANNED_FILES_BYTES;
    for path in plan.files().into_iter().take(guards::MAX_FILES) {
        let content = bench.git.file(tree, &path)?;
        if let Some(text) = content.and_then(|bytes| String::from_utf8(bytes).ok()).filter(|text| text.len() <= room) {
            room -= text.len();
            write!(prompt, "\n# The file {} as it is now\n{}\n", code(&path), fenced("", &text))?;
        }
    }
    Ok(prompt)
}

/// The verdict is on the whole pull request, so what the branch had before is shown too.
pub fn evaluator(
    bench: &Bench,
    plan: Option<&Plan>,
    tree: &str,
    checks: &[CheckResult],
    flags: &[Violation],
) -> Result<String> {
    let position = &bench.assignment.position;
    let mut prompt = format!("{}\n{}", request(bench), plan.map(Plan::to_string).unwrap_or_default());
    if let Some(findings) = &bench.assignment.findings {
        write!(prompt, "\n# The previous review, which this change should answer\n{}\n", fenced("markdown", findings))?;
    }
    let parts = match plan {
        Some(_) => vec![
            ("What the branch changed before this run", position.fork_point.as_str(), position.start.as_str()),
            ("Diff", &position.start, tree),
        ],
        None => vec![("Diff", position.fork_point.as_str(), tree)],
    };
    for (heading, from, to) in parts {
        let diff = bench.git.readable_diff(from, to)?;
        if !diff.is_empty() {
            write!(prompt, "\n# {heading}\n{}\n", fenced("diff", &excerpt(&diff, DIFF_BYTES)))?;
        }
        if diff.len() > DIFF_BYTES {
            let paths = bench.git.changed_paths(from, to)?.join("\n");
            write!(prompt, "It was cut. Read what you missed of these files:\n{}\n", fenced("text", &paths))?;
        }
    }
    if !flags.is_empty() {
        write!(prompt, "\n# Flagged from the diff\nSay whether each is justified: {}.\n", guards::describe(flags))?;
    }
    Ok(format!("{prompt}\n# Check results\n{}", check_results(checks)))
}

pub fn prod(role: Role) -> &'static str {
    match role.may_write() {
        true => "You have changed nothing yet. Make the edits now, or call `finish` and say why none is needed.",
        false => "Your reply was empty. Give your answer now.",
    }
}

pub fn mend(problem: &str) -> String {
    format!(
        "Your answer could not be used: {problem}. Give the whole answer again, with exactly the headings asked for."
    )
}

pub fn repair_checks(checks: &[CheckResult]) -> String {
    format!("Not every check passed. Mend the cause, without weakening a test or a check.\n\n{}", check_results(checks))
}

pub fn repair_proof(evidence: &Evidence) -> String {
    format!(
        "The checks passed. {evidence} Add a test that runs and fails on the code as it was, using only what existed \
         then, and passes with your fix. If there can be none, call `finish` and say why."
    )
}

pub fn evidence(evidence: &Evidence) -> String {
    format!("\n# What the runner found of the patch's tests\n{evidence}\n")
}

pub fn repair_violations(violations: &[Violation]) -> String {
    let problems = guards::describe(violations);
    format!(
        "The patch would be refused: {problems}. Undo that part, and say in your summary what a person must do instead."
    )
}

fn request(bench: &Bench) -> String {
    let brief = &bench.assignment.brief;
    let mut lines = vec![
        match brief.task.value {
            TaskType::Feature => "Build what is asked, with tests.",
            TaskType::Bugfix => "Fix the cause of the bug, and add a test that fails without the fix.",
            TaskType::Test => "Add or improve tests, and leave the code under test as it is.",
            TaskType::Docs => "Change documentation only.",
            TaskType::Plan => "Only the plan is wanted. A person will read it before anything is built.",
            TaskType::Review => "Review this pull request. It has no plan, so compare it with its own description.",
            TaskType::ApplyReview => {
                "Apply the feedback that is right, and leave what is not. The generator ends its summary with a line for \
                 each item, such as `F1: applied, renamed it` or `F2: not applied, because ...`. `F3-F9: applied` covers a range."
            }
            TaskType::CiSummary => "Explain why CI failed.",
        }
        .to_owned(),
    ];
    for area in &brief.areas {
        lines.extend(
            bench
                .policy
                .area(area)
                .map(|paths| format!("The area {area} is {}. Stay within the request's areas.", paths.join(", "))),
        );
    }
    for check in &bench.policy.checks {
        let purpose = if check.tests { ", which runs the tests," } else { "" };
        lines.push(format!("The check {}{purpose} is {}.", code(&check.name), code(&check.run)));
    }
    format!("{brief}\n# Rules for this task\n- {}\n", lines.join("\n- "))
}

fn check_results(checks: &[CheckResult]) -> String {
    let describe = |check: &CheckResult| match check.status {
        CheckStatus::Passed => format!("{}: passed\n", code(&check.name)),
        status => format!("{}: {status}\n{}\n", code(&check.name), fenced("text", &check.output)),
    };
    match checks {
        [] => "No checks are configured, so nothing was run.\n".to_owned(),
        _ => checks.iter().map(describe).collect(),
    }
}
