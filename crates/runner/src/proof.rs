//! Tries a patch's tests on the base.

use anyhow::Result;
use labelwright_core::{
    names,
    outcome::{CheckResult, CheckStatus},
    proof::{self, Evidence, TestRun},
    test_code,
};

use crate::{
    checks,
    git::Git,
    journal::Journal,
    log::{REDACTOR, say},
    sandbox::Rights,
    stages::Bench,
};

/// `results` are those of the checks on `tree`.
pub async fn find(bench: &Bench, tree: &str, results: &[CheckResult], journal: &mut Journal) -> Result<Evidence> {
    let position = &bench.assignment.position;
    let base = if bench.assignment.is_issue_work() { &position.fork_point } else { &position.start };
    let mut of_tests = bench.policy.checks.iter().zip(results).filter(|(check, _)| check.tests);
    let Some(tests_only) = tests_only(&bench.git, base, tree)? else { return Ok(Evidence::NoNewTests) };
    if !bench.policy.runs_tests() {
        return Ok(Evidence::NoTestCheck);
    }
    if of_tests.any(|(_, result)| result.status != CheckStatus::Passed) {
        return Ok(Evidence::FailWithPatch);
    }
    if !bench.git.changed_paths(&tests_only, tree)?.iter().any(|path| names::is_implementation(path)) {
        return Ok(Evidence::OnlyTests);
    }
    let subject = format!("{base} {tests_only}");
    if let Some(known) = journal.progress().tried_on_base.get(&subject) {
        return Ok(known.clone());
    }

    say!("proof: running the patch's tests on the base");
    let with_new_tests = run_tests(bench, base, &tests_only).await?;
    let mut evidence = proof::with_new_tests(&with_new_tests);
    if matches!(evidence, Evidence::Proven(_)) {
        say!("proof: running the base's own tests");
        evidence = proof::against_base(&with_new_tests, &run_tests(bench, base, base).await?);
    }
    journal.progress().tried_on_base.insert(subject, evidence.clone());
    Ok(evidence)
}

/// `base` with the tests of `tree`. Nothing if no test is new or changed.
fn tests_only(git: &Git, base: &str, tree: &str) -> Result<Option<String>> {
    let (mut test_files, mut sources, mut has_new_tests) = (Vec::new(), Vec::new(), false);
    for path in git.changed_paths(base, tree)?.into_iter().filter(|path| names::is_implementation(path)) {
        let text = |tree| git.file(tree, &path).map(|bytes| String::from_utf8(bytes?).ok());
        if test_code::is_test_file(&path) {
            has_new_tests |= git.file(tree, &path)?.is_some();
            test_files.push(path);
        } else if path.ends_with(".rs")
            && let Some(new) = text(tree)?
            && let Some(mixed) = test_code::with_new_tests(&text(base)?.unwrap_or_default(), &new)
        {
            has_new_tests = true;
            sources.push((path, Some(mixed.into_bytes())));
        }
    }
    has_new_tests.then(|| git.with_files(&git.with_files_of(base, tree, &test_files)?, &sources)).transpose()
}

/// Each tree gets a copy of its own, so that no build output of another can answer for it.
async fn run_tests(bench: &Bench, base: &str, tree: &str) -> Result<TestRun> {
    let workspace = checks::clean_copy(bench, base, tree).await?;
    let mut failures = Vec::new();
    for check in bench.policy.checks.iter().filter(|check| check.tests) {
        let finished =
            bench.sandbox.script(&workspace, &check.run, Rights::Write, bench.policy.limits.command_timeout).await?;
        match finished.code {
            Some(0) => {}
            Some(_) => failures.push(finished.output()),
            None => return Ok(TestRun::TimedOut),
        }
        workspace.check_out(tree)?;
    }
    Ok(if failures.is_empty() { TestRun::Passed } else { TestRun::failed(&REDACTOR.apply(&failures.join("\n"))) })
}
