//! The plan is a contract, and tests and checks are not the patch's to weaken.

use std::sync::LazyLock;

use regex::Regex;

use super::{Change, Guards, Patterns, Rule, lines_not_in, paths::DOCS};
use crate::{
    labels::TaskType,
    names,
    test_code::{self, split},
};

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?m-u){source}")).expect("a valid pattern")
}

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(?:#\[(?:\w+::)*r?s?test\b|(?:async )?def test|func Test|@(?:Parameterized)?Test\b|x?(?:it|test)(?:\.\w+)*\s*\()",
    )
});
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"#\[ignore|\bpytest\.(?:mark\.)?(?:skip|xfail)|@(?:unittest\.)?skip|\.skipTest\(|\bt\.Skip|@Disabled|@Ignore\b|\b(?:it|test|describe)\.(?:skip|only|todo)\b|\bx(?:it|describe)\(",
    )
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[ \t]*[\w. ]*(?:\b(?:prop_)?assert|\bexpect\(|\bt\.(?:Error|Fatal)|\brequire\.|pytest\.raises)")
});

static CHECK_CONFIGURATION: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new([
        "**/{Makefile,justfile,Taskfile.y*ml,turbo.json,nx.json,tsconfig*.json,biome.json*,.eslint*,.prettier*,.mocharc*}",
        "**/{jest,vitest,vite,eslint,playwright}.config.*",
        "**/{conftest.py,noxfile.py,pytest.ini,tox.ini,setup.cfg,mypy.ini,.flake8,ruff.toml,.ruff.toml}",
        "**/{.cargo,.golangci.y*ml,clippy.toml,rustfmt.toml,rust-toolchain*,nextest.toml}",
    ])
});

pub fn judge(change: &Change, guards: &Guards<'_>) -> Vec<(Rule, bool)> {
    let path = change.path();
    if !names::is_implementation(path) {
        return Vec::new();
    }
    let is_outside = |allowed: &Option<Patterns>, every_name: bool| {
        allowed.as_ref().is_some_and(|allowed| {
            let mut inside = change.versions().map(|version| allowed.covers(&version.path));
            if every_name { !inside.all(|is| is) } else { !inside.any(|is| is) }
        })
    };
    let is_test_file = change.versions().any(|version| test_code::is_test_file(&version.path));
    let ((old_source, old_tests), (new_source, new_tests)) =
        (split(change.texts().0, is_test_file), split(change.texts().1, is_test_file));
    let count = |pattern: &Regex, text| pattern.find_iter(text).count();
    let loses_tests = count(&TEST, new_tests) < count(&TEST, old_tests) || (is_test_file && change.new.is_none());
    let is_emptied = count(&ASSERTION, new_tests) < count(&ASSERTION, old_tests)
        || (!old_tests.trim().is_empty() && new_tests.trim().is_empty());
    let mut edited_source = lines_not_in(old_source, new_source).chain(lines_not_in(new_source, old_source));
    let changes_source = match guards.task {
        TaskType::Docs if DOCS.covers(path) => false,
        TaskType::Docs => old_tests != new_tests || edited_source.any(|line| !is_comment(line)),
        TaskType::Test => !DOCS.covers(path) && edited_source.next().is_some(),
        _ => false,
    };
    vec![
        (Rule::OutsidePlan, is_outside(&guards.planned, false)),
        (Rule::OutsideArea, is_outside(&guards.areas, true)),
        (Rule::SourceChanged, changes_source),
        (Rule::TestDeleted, loses_tests),
        (Rule::TestEmptied, is_emptied && !loses_tests),
        (Rule::TestSkipped, count(&SKIP, new_tests) > count(&SKIP, old_tests)),
        (Rule::CheckChanged, is_behind_a_check(change, &guards.checks)),
    ]
}

fn is_comment(line: &str) -> bool {
    let line = line.trim();
    ["//", "/*", "*/", "* ", "# ", "-- "].iter().any(|start| line.starts_with(start)) || matches!(line, "*" | "#")
}

/// A file of tests that a check names is there to be added to. A script that it runs is not.
fn is_behind_a_check(change: &Change, checks: &[&str]) -> bool {
    let words = || checks.iter().flat_map(|check| check.split(|c: char| c.is_whitespace() || ";&|()'\"=".contains(c)));
    let is_named = |path: &str| words().any(|word| word.trim_start_matches("./") == path);
    let is_script = change.old.as_ref().is_some_and(|old| is_named(&old.path)) && !TEST.is_match(change.texts().0);
    is_script || (!checks.is_empty() && change.versions().any(|version| CHECK_CONFIGURATION.covers(&version.path)))
}
