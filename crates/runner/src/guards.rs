//! Reads a change out of git for the guards.

use anyhow::{Context, Result};
use labelwright_core::{
    guards::{self, Change, Guards, Mode, Patterns, Protected, Version, Violation},
    plan::Plan,
    policy::Policy,
};

use crate::{
    assignment::Assignment,
    engine,
    git::{Git, Run, entries},
    journal::Journal,
    log::REDACTOR,
};

pub struct Findings {
    pub blocking: Vec<Violation>,
    pub flags: Vec<Violation>,
}

/// What the guards say of the change from the assignment's start to `tree`.
pub fn judge(git: &Git, assignment: &Assignment, policy: &Policy, tree: &str, journal: &Journal) -> Result<Findings> {
    let start = &assignment.position.start;
    let mut violations: Vec<_> =
        guards::size(git.changed_paths(start, tree)?.len(), journal.patch_bytes()?).into_iter().collect();
    if violations.is_empty() {
        let guards = guards_for(git, assignment, policy, journal.state.progress.plan.as_ref())?;
        let listed =
            git.run(["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", start, tree]).bytes()?;
        let mut fields = entries(&listed).map(String::from_utf8_lossy);
        // One file at a time, so that memory is bounded by the largest.
        while let Some(header) = fields.next() {
            let [old_mode, new_mode, old_blob, new_blob, status] = header
                .trim_start_matches(':')
                .split(' ')
                .collect::<Vec<_>>()
                .try_into()
                .ok()
                .context("reading git's list of changes")?;
            let old_path = fields.next().unwrap_or_default();
            let new_path = if status.starts_with('R') { fields.next().unwrap_or_default() } else { old_path.clone() };
            let change = Change {
                old: version(git, &old_path, old_mode, old_blob)?,
                new: version(git, &new_path, new_mode, new_blob)?,
            };
            violations.extend(guards.judge(&change));
        }
    }
    violations
        .extend(assignment.earlier_flags.iter().filter(|flag| !violations.contains(flag)).cloned().collect::<Vec<_>>());
    let (blocking, flags) = violations.into_iter().partition(|violation| violation.rule.blocks());
    Ok(Findings { blocking, flags })
}

fn guards_for<'a>(git: &Git, assignment: &Assignment, policy: &'a Policy, plan: Option<&Plan>) -> Result<Guards<'a>> {
    let added = [engine::engine_scripts(git, &assignment.trusted, policy)?, policy.protected.clone()].concat();
    let mut protected = Protected::new(assignment.trace.filter(|_| !assignment.is_theirs), &added);
    let listed = git.run(["ls-tree", "-r", "-z", &assignment.position.start]).bytes()?;
    for link in entries(&listed).filter_map(|entry| entry.strip_prefix(b"120000 blob ")).map(String::from_utf8_lossy) {
        if let Some((blob, path)) = link.split_once('\t').filter(|(_, path)| protected.covers(path)) {
            protected.follow_link(path, &git.run(["cat-file", "blob", blob]).bytes()?);
        }
    }
    let patterns = |patterns: Vec<String>| (!patterns.is_empty()).then(|| Patterns::new(patterns));
    Ok(Guards {
        protected,
        redactor: &REDACTOR,
        task: assignment.task(),
        planned: patterns(plan.map(Plan::files).unwrap_or_default()),
        areas: patterns(
            assignment.brief.areas.iter().filter_map(|area| policy.area(area)).flatten().cloned().collect(),
        ),
        checks: policy.checks.iter().map(|check| check.run.as_str()).collect(),
    })
}

fn version(git: &Git, path: &str, mode: &str, blob: &str) -> Result<Option<Version>> {
    let mode = match mode {
        "000000" => return Ok(None),
        "100755" => Mode::Executable,
        "120000" => Mode::Link,
        "160000" => Mode::Submodule,
        _ => Mode::File,
    };
    let is_readable =
        mode != Mode::Submodule && git.run(["cat-file", "-s", blob]).line()?.parse::<u64>()? <= guards::MAX_FILE_BYTES;
    let content = is_readable.then(|| git.run(["cat-file", "blob", blob]).bytes()).transpose()?;
    Ok(Some(Version { path: path.to_owned(), mode, content }))
}
