//! Whether a patch's tests show what it changes: one must run and fail without the rest of the patch, and pass with it.

mod output;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{outcome::Proof, text::code};

const SHOWN_TESTS: usize = 3;
const SHOWN_NAME_CHARACTERS: usize = 160;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// Some of the tests that show it, if their runner names them.
    Proven(Vec<String>),
    NoNewTests,
    NoTestCheck,
    OnlyTests,
    FailWithPatch,
    PassOnBase,
    DoNotBuild,
    NoTestFailed,
    TimedOut,
    BaseFailsToo,
}

/// How the checks that run tests ended on one tree.
pub enum TestRun {
    Passed,
    /// With what they printed.
    Failed(String),
    TimedOut,
}

impl TestRun {
    pub fn failed(printed: &str) -> Self {
        Self::Failed(output::without_colours(printed))
    }
}

/// Judges the run of the base with the patch's tests. The base itself need only be run if this finds proof.
pub fn with_new_tests(run: &TestRun) -> Evidence {
    against_base(run, &TestRun::Passed)
}

/// A failure that the base has by itself is not the new tests' doing.
pub fn against_base(with_new_tests: &TestRun, base: &TestRun) -> Evidence {
    let (printed, printed_on_base) = match (with_new_tests, base) {
        (TestRun::Passed, _) => return Evidence::PassOnBase,
        (TestRun::TimedOut, _) | (_, TestRun::TimedOut) => return Evidence::TimedOut,
        (TestRun::Failed(printed), TestRun::Passed) => (printed, None),
        (TestRun::Failed(printed), TestRun::Failed(on_base)) => (printed, Some(on_base)),
    };
    let failed = output::failed_tests(printed);
    if failed.is_empty() && output::has_build_error(printed) {
        return Evidence::DoNotBuild;
    }
    if failed.is_empty() && output::is_of_known_runner(printed) {
        return Evidence::NoTestFailed;
    }
    let failed_on_base = printed_on_base.map(|printed| output::failed_tests(printed)).unwrap_or_default();
    let shorten = |name: &&str| name.chars().take(SHOWN_NAME_CHARACTERS).collect();
    let newly_failed: Vec<_> = failed.difference(&failed_on_base).take(SHOWN_TESTS).map(shorten).collect();
    match printed_on_base.is_some() && (failed_on_base.is_empty() || newly_failed.is_empty()) {
        true => Evidence::BaseFailsToo,
        false => Evidence::Proven(newly_failed),
    }
}

impl Evidence {
    pub fn proof(&self) -> Proof {
        match self {
            Self::Proven(_) => Proof::Proven,
            Self::NoNewTests => Proof::NoNewTests,
            _ => Proof::NotProven,
        }
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self {
            Self::Proven(tests) => {
                let names: Vec<_> = tests.iter().map(|name| code(name)).collect();
                let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
                return write!(f, "Proven: the patch's tests fail on the base{names} and pass with the whole patch.");
            }
            Self::NoNewTests => "the patch adds or changes no test",
            Self::NoTestCheck => "no check in the policy has `tests = true`",
            Self::OnlyTests => "the patch changes nothing but tests",
            Self::FailWithPatch => "the tests do not pass with the whole patch",
            Self::PassOnBase => "the patch's tests pass on the base too",
            Self::DoNotBuild => "the patch's tests do not build or load on the base, which proves nothing",
            Self::NoTestFailed => "the check fails on the base, but names no test that ran and failed",
            Self::TimedOut => "the tests timed out on the base",
            Self::BaseFailsToo => "the base fails without the patch's tests too, and no further failure can be told",
        };
        write!(f, "Not proven: {reason}.")
    }
}

#[cfg(test)]
mod tests {
    use super::{Evidence::*, *};

    #[test]
    fn only_a_failure_that_the_new_tests_bring_is_proof() {
        let failed = TestRun::failed;
        let named = |name: &str| Proven(vec![name.to_owned()]);
        for (with_new_tests, base, expected) in [
            (failed("\x1b[31mnot ok\x1b[0m 1 - new"), TestRun::Passed, named("new")),
            (failed("not ok 1 - new\nImportError in its body"), TestRun::Passed, named("new")),
            (failed("not ok 1 - new\nnot ok 2 - old"), failed("not ok 1 - old"), named("new")),
            (failed("expected 5"), TestRun::Passed, Proven(Vec::new())),
            (failed("not ok 2 - old"), failed("not ok 1 - old"), BaseFailsToo),
            (failed("not ok 1 - old"), failed("error: could not compile"), BaseFailsToo),
            (failed("expected 5"), failed("expected 4"), BaseFailsToo),
            (failed("error: could not compile"), TestRun::Passed, DoNotBuild),
            (failed("not ok 1 - new"), TestRun::TimedOut, TimedOut),
            (failed("ERROR test_sum.py::test_adds\n1 passed, 1 error in 0.02s"), TestRun::Passed, NoTestFailed),
            (failed(" Test Files  2 passed (2)\nERROR: Coverage is too low"), TestRun::Passed, NoTestFailed),
            (TestRun::TimedOut, TestRun::Passed, TimedOut),
            (TestRun::Passed, TestRun::Passed, PassOnBase),
        ] {
            assert_eq!(against_base(&with_new_tests, &base), expected);
        }
    }
}
