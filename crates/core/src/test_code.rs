//! Tells tests from the source that they test.

use std::sync::LazyLock;

use crate::guards::Patterns;

static TEST_FILES: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new([
        "**/{test,tests,__tests__,spec,testdata,__snapshots__}",
        "**/{test,tests,conftest}.*",
        "**/test_*",
        "**/*{_test,_spec,.test,.spec}.*",
    ])
});

pub fn is_test_file(path: &str) -> bool {
    TEST_FILES.covers(path)
}

/// A file's source and its tests. Rust keeps tests at the end of the source file.
pub fn split(text: &str, is_test_file: bool) -> (&str, &str) {
    let is_module = |at: &usize| {
        text[*at..].lines().nth(1).is_some_and(|line| line.contains("mod ") && line.trim_end().ends_with('{'))
    };
    let inline = text.match_indices("#[cfg(test)]").map(|(at, _)| at).find(is_module);
    text.split_at(if is_test_file { 0 } else { inline.unwrap_or(text.len()) })
}

/// A source file as it was, with the tests that the patch gives it. Nothing if it gets none.
pub fn with_new_tests(old: &str, new: &str) -> Option<String> {
    let ((old_source, old_tests), (_, new_tests)) = (split(old, false), split(new, false));
    (!new_tests.is_empty() && new_tests != old_tests).then(|| format!("{old_source}\n{new_tests}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_inline_tests_join_the_old_source() {
        let tests = "#[cfg(test)]\r\nmod tests {\r\n    #[test]\r\n    fn adds() {}\r\n}\r\n";
        let new = format!("fn fixed() {{}}\n{tests}");
        assert_eq!(with_new_tests("fn buggy() {}", &new), Some(format!("fn buggy() {{}}\n{tests}")));
        assert_eq!(with_new_tests(&format!("fn buggy() {{}}\n{tests}"), &new), None);
        assert_eq!(with_new_tests(&new, "fn fixed() {}\n"), None);
    }
}
