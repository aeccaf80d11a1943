//! Removes secrets from text before it leaves the process.

use std::sync::LazyLock;

use regex::Regex;

const REDACTED: &str = "[redacted]";

/// Shorter values would match ordinary words.
const SHORTEST_SECRET: usize = 8;

/// Open-ended, because GitHub's tokens have grown to hundreds of characters with dots and dashes. A token starts a
/// word or follows an escape, so that `test_highs_and_lows_by_trading_day` is none.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let token =
        r"(?:gh[pousr]_|github_pat_|AIza|sk-ant-|sk-proj-|xox[abprs]-|glpat-|pypi-AgE)[A-Za-z0-9_.-]{19,}[A-Za-z0-9]";
    let others =
        r"A[KS]IA[A-Z0-9]{16}|npm_[A-Za-z0-9]{36}|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\r\n]*-----END)?";
    Regex::new(&format!(r"(^|[^A-Za-z]|\\[nrt])({token}|{others})")).expect("a valid pattern")
});

#[derive(Clone, Default)]
pub struct Redactor {
    known: Vec<String>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let known = secrets.into_iter().map(str::trim).filter(|secret| secret.len() >= SHORTEST_SECRET);
        Self { known: known.map(str::to_owned).collect() }
    }

    /// The secrets in `text`.
    pub fn find(&self, text: &str) -> Vec<String> {
        let known = self.known.iter().filter(|secret| text.contains(secret.as_str())).cloned();
        known.chain(TOKEN.captures_iter(text).map(|found| found[2].to_owned())).collect()
    }

    pub fn apply(&self, text: &str) -> String {
        let text = self.known.iter().fold(text.to_owned(), |text, secret| text.replace(secret, REDACTED));
        TOKEN.replace_all(&text, format!("${{1}}{REDACTED}")).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_and_long_tokens_go_whole() {
        let token = format!("ghs_12345_{}", "eyJh.bG-ci_O".repeat(44));
        let text = format!("key=made-up-key, token {token}.");
        assert_eq!(Redactor::new(["made-up-key\n", ""]).apply(&text), "key=[redacted], token [redacted].");
        let names = "test_highs_and_lows_by_trading_day.py walkthroughs_controller_spec_helper.rb";
        assert_eq!(Redactor::default().apply(&format!("{names}\\n{token}")), format!("{names}\\n[redacted]"));
    }
}
