//! Places a review's concerns on the lines of a pull request.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Tag};
use regex::Regex;

use crate::text::markdown;

const MAX_COMMENTS: usize = 30;

#[derive(Debug, PartialEq)]
pub struct InlineComment {
    pub path: String,
    pub line: u64,
    pub text: String,
}

static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[-*+]|\d+[.)])\s+[*`]*(?:\./)?(?<path>[^`*:\n]+?)[*`]*(?::|,? \(?[Ll]ines? )(?<line>\d+)(?:[-:]\d+)?[)*`]*[\s:,.–—-]*")
        .expect("a valid pattern")
});

/// The list items that start with a file and a line of `diff`. GitHub refuses a whole review over any other line.
pub fn comments(concerns: &str, diff: &str) -> Vec<InlineComment> {
    let shown = lines_shown(diff);
    let place = |item: &str| {
        let found = PLACE.captures(item)?;
        let (path, line) = (&found["path"], found["line"].parse().ok()?);
        let text = item[found.get_match().end()..].trim().replace("\n  ", "\n");
        let is_shown = shown.get(path)?.iter().any(|hunk| hunk.contains(&line));
        (is_shown && !text.is_empty()).then(|| InlineComment { path: path.to_owned(), line, text })
    };
    let items = markdown(concerns).into_offset_iter().filter(|(event, _)| matches!(event, Event::Start(Tag::Item)));
    items.filter_map(|(_, range)| place(concerns[range].trim_start())).take(MAX_COMMENTS).collect()
}

/// For each file, the lines of its new version that the diff shows.
fn lines_shown(diff: &str) -> HashMap<&str, Vec<Range<u64>>> {
    let (mut shown, mut file, mut in_header) = (HashMap::<_, Vec<_>>::new(), "", false);
    for line in diff.lines() {
        if line.starts_with("diff --git ") {
            (file, in_header) = ("", true);
        } else if let Some(path) = line.strip_prefix("+++ b/").filter(|_| in_header) {
            file = path.trim_end_matches('\t');
        } else if let Some(lines) = line.strip_prefix("@@ ").and_then(|hunk| hunk.split(' ').nth(1)?.strip_prefix('+'))
        {
            in_header = false;
            let (start, count) = lines.split_once(',').unwrap_or((lines, "1"));
            if let (Ok(start), Ok(count)) = (start.parse::<u64>(), count.parse::<u64>()) {
                shown.entry(file).or_default().push(start..start + count);
            }
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_concerns_on_lines_of_the_diff_are_placed() {
        let diff = "diff --git a/a b.rs b/a b.rs\n--- a/a b.rs\t\n+++ b/a b.rs\t\n@@ -9,2 +10,3 @@ fn x\n+++ b/other.rs\n@@ -30 +31 @@\n";
        let concerns = "- `a b.rs:12`: 넘칩니다.\n  Twice.\n- a b.rs:13 outside\n- `other.rs:31` no such file\n- General.\n\n1. **a b.rs**, line 31 — Name.";
        let placed: Vec<_> = comments(concerns, diff).into_iter().map(|comment| (comment.line, comment.text)).collect();
        assert_eq!(placed, [(12, "넘칩니다.\nTwice.".to_owned()), (31, "Name.".to_owned())]);
    }
}
