//! Reads what a test runner printed.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

/// What pnpm and turbo put before each line of a package's output.
const LINE_START: &str = r"^(?:[^\s|]+(?: [^\s|]+)?: )?\s*";

static FAILED_TEST: LazyLock<Regex> = LazyLock::new(|| {
    let runners = [
        r"---- (.+) stdout ----$",                      // cargo test
        r"FAIL \[ *[0-9.]+s\] (?:\([ 0-9/]+\) )?(.+)$", // nextest
        r"FAILED (\S+::.+?)(?: - .*)?$",                // pytest
        r"(?:FAIL|ERROR): (\w+ \([\w.]+\))",            // unittest
        r"--- FAIL: (\S+)",                             // go test
        r"FAIL  (.+ > .+)$",                            // vitest
        r"● (.+)$",                                     // jest
        r"✖ (.+) \([0-9.]+ms\)$",                       // node --test
        r"not ok(?: [0-9]+)?(?: -)? ([^#]+)$",          // TAP
    ];
    Regex::new(&format!("{LINE_START}(?:{})", runners.join("|"))).expect("a valid pattern")
});

/// Runners list a file that did not load among their failed tests.
static NOT_A_TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"_FailedTest|^setUp|^Test suite failed to run$|^Console$|:$|^\S+\.[cm]?[jt]sx?$")
        .expect("a valid pattern")
});

static KNOWN_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    let summaries = [
        r"test result: ",
        r"[0-9]+ (?:passed|errors?)\b.* in [0-9.]+s",
        r"Ran [0-9]+ tests? in ",
        r"\b(?:ok  |FAIL)\t",
        r"Test Files  ",
        r"Test Suites: ",
        r"[#ℹ] pass [0-9]",
    ];
    Regex::new(&summaries.join("|")).expect("a valid pattern")
});

const BUILD_ERRORS: [&str; 20] = [
    "could not compile",
    "error: aborting due to",
    "[build failed]",
    "[setup failed]",
    "during collection",
    "ImportError",
    "ModuleNotFoundError",
    "SyntaxError",
    "error TS",
    "Cannot find module",
    "ERR_MODULE_NOT_FOUND",
    "Failed Suites",
    "Test suite failed to run",
    "COMPILATION ERROR",
    "Compilation failed",
    "undefined reference",
    ": error:",
    ": not found",
    "No such file",
    "cannot open",
];

pub fn without_colours(output: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1B\[[0-9;]*m").expect("a valid pattern"));
    COLOUR.replace_all(output, "").into_owned()
}

/// The tests that ran and failed.
pub fn failed_tests(output: &str) -> BTreeSet<&str> {
    let names =
        output.lines().filter_map(|line| FAILED_TEST.captures(line.trim_end())?.iter().skip(1).flatten().next());
    names.map(|name| name.as_str()).filter(|name| !NOT_A_TEST.is_match(name)).collect()
}

/// Whether a failed test would have been named.
pub fn is_of_known_runner(output: &str) -> bool {
    KNOWN_RUNNER.is_match(output)
}

pub fn has_build_error(output: &str) -> bool {
    BUILD_ERRORS.iter().any(|error| output.contains(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_ran_and_failed_is_named() {
        for (line, name) in [
            ("---- tests::adds stdout ----\r", "tests::adds"),
            ("        FAIL [   0.004s] (1/2) sum tests::adds", "sum tests::adds"),
            ("FAILED tests/test_sum.py::test_adds[2 3] - assert -1 == 5", "tests/test_sum.py::test_adds[2 3]"),
            ("FAIL: test_adds (test_sum.Sum.test_adds)", "test_adds (test_sum.Sum.test_adds)"),
            ("    --- FAIL: TestSum/adds (0.00s)", "TestSum/adds"),
            ("packages/sum test:  FAIL  sum.test.ts > sum > 더한다", "sum.test.ts > sum > 더한다"),
            ("  ● sum › adds", "sum › adds"),
            ("✖ adds (1.25ms)", "adds"),
            ("not ok 2 - adds", "adds"),
        ] {
            assert_eq!(Vec::from_iter(failed_tests(&format!("before\n{line}\nafter"))), [name]);
        }
    }

    #[test]
    fn a_file_that_did_not_load_is_no_test() {
        for output in [
            "error: could not compile `sum` (lib test) due to 1 previous error",
            "ERROR tests/test_sum.py\n!!! Interrupted: 1 error during collection !!!",
            "ERROR: test_sum (unittest.loader._FailedTest.test_sum)\nImportError: Failed to import test module",
            "3 |     assert!(add(), \"not ok yet\");\nerror: could not compile `sum`",
            "● Deprecation Warning:\nCannot find module './add'",
            "FAIL\texample.com/sum [build failed]",
            "Failed Suites 1\n FAIL  sum.test.ts [ sum.test.ts ]",
            "FAIL ./sum.test.js\n  ● Test suite failed to run",
            "# code: 'ERR_MODULE_NOT_FOUND'\nnot ok 1 - /work/sum.test.mjs",
        ] {
            assert!(failed_tests(output).is_empty() && has_build_error(output), "{output}");
        }
    }
}
