//! Makes text safe to post: no secrets, mentions, closing keywords, images or HTML, and short enough to be accepted.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Tag};
use regex::Regex;

use super::{fenced, invisible, markdown, normalised, redact::Redactor};
use crate::names::MARKER_PREFIX;

/// Under each of GitHub's limits for a body, whether it counts bytes or characters.
pub const MAX_BODY_BYTES: usize = 60_000;

static CLOSING_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    let reference = r"(?:[\w.-]+/[\w.-]+)?\\?#\d+|gh-\d+|https?://\S+/(?:issues|pull)/\d+";
    Regex::new(&format!(r"(?i)((?-u:\b)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\s:*_\[<]*)({reference})"))
        .expect("a valid pattern")
});

static ACTIVE_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let mention = r"(?<before>^|[^A-Za-z0-9])(?:@|&commat;|&#0*64;|&#[xX]0*40;)(?<initial>[A-Za-z0-9])";
    Regex::new(&format!(r"{mention}|(?<html>\\?<)|(?<image>!\[)")).expect("a valid pattern")
});

/// Markdown of at most `limit` bytes. If it had to be cut, it ends with `cut_note`, which says where the rest is.
pub fn body(text: &str, redactor: &Redactor, limit: usize, cut_note: &str) -> String {
    // Redacted before it is cut, or half of a secret could stay.
    let text = clean(text, redactor).replace(MARKER_PREFIX, "<!-- labelwright :");
    let mut room = limit;
    loop {
        let kept = &text[..text.floor_char_boundary(room)];
        let mut safe = inert(&close_fence(kept));
        if kept.len() < text.len() {
            safe = format!("{safe}\n\n{cut_note}");
        }
        if safe.len() <= limit || room == 0 {
            return safe;
        }
        room = kept.len() * limit / safe.len() * 99 / 100;
    }
}

/// One line of plain text, for a title, a commit subject or a status.
pub fn line(text: &str, redactor: &Redactor, max_characters: usize) -> String {
    let text = clean(text, redactor).split_whitespace().collect::<Vec<_>>().join(" ");
    let text = without_closing_keywords(&text).replace('@', "＠");
    match text.chars().count() > max_characters {
        true => text.chars().take(max_characters - 1).chain(['…']).collect(),
        false => text,
    }
}

/// Text for a terminal or an Actions log, where `::name::` at the start of a line and `##[name]` anywhere are commands.
pub fn log(text: &str, redactor: &Redactor) -> String {
    let defuse = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", ": :", 1),
        false => line.to_owned(),
    };
    clean(text, redactor).replace("##[", "## [").split('\n').map(defuse).collect::<Vec<_>>().join("\n")
}

fn clean(text: &str, redactor: &Redactor) -> String {
    redactor.apply(&invisible::strip(&normalised(text)))
}

/// Closes a code block that runs to the end of `text`, so that it does not swallow what follows.
pub fn close_fence(text: &str) -> String {
    let probe = format!("{text}\n\nend");
    let open = markdown(&probe).into_offset_iter().find_map(|(event, range)| {
        let is_fenced = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
        (is_fenced && range.end == probe.len()).then(|| probe[range.start..].trim_start())
    });
    match open {
        Some(block) => {
            let mark = if block.starts_with('~') { '~' } else { '`' };
            format!("{text}\n{}", &block[..block.len() - block.trim_start_matches(mark).len()])
        }
        None => text.to_owned(),
    }
}

/// Escaping HTML can change what counts as code, so it is repeated until nothing changes.
fn inert(text: &str) -> String {
    let mut current = text.to_owned();
    for _ in 0..4 {
        let next = close_fence(&escape_prose(&current));
        if next == current {
            return next;
        }
        current = next;
    }
    fenced("text", text)
}

fn escape_prose(text: &str) -> String {
    let mut escaped = String::new();
    let mut read = 0;
    for (event, range) in markdown(text).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) && range.start >= read {
            escaped += &escape(&text[read..range.start]);
            escaped += &text[range.clone()];
            read = range.end;
        }
    }
    escaped + &escape(&text[read..])
}

fn escape(prose: &str) -> String {
    let defuse = |found: &regex::Captures<'_>| match (found.name("html"), found.name("image")) {
        (Some(_), _) => "&lt;".to_owned(),
        (_, Some(_)) => "&#33;[".to_owned(),
        _ => format!("{}@&#8203;{}", found["before"].replace('<', "&lt;"), &found["initial"]),
    };
    ACTIVE_MARKUP.replace_all(&without_closing_keywords(prose), defuse).into_owned()
}

/// Whether `text` has a closing keyword for `issue`.
pub fn closes(text: &str, issue: u64) -> bool {
    CLOSING_KEYWORD.captures_iter(text).any(|found| found[2].rsplit(['#', '-', '/']).next() == Some(&issue.to_string()))
}

/// GitHub closes an issue only when the reference follows the keyword directly.
fn without_closing_keywords(text: &str) -> String {
    CLOSING_KEYWORD.replace_all(text, "${1}issue ${2}").into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    fn posted(text: &str, limit: usize) -> String {
        body(text, &Redactor::new(["made-up-secret"]), limit, "Cut.")
    }

    #[test]
    fn prose_is_defused_and_code_is_left_alone() {
        assert_eq!(
            posted("@ann Fixes: #3, closes a/b#4 ![x](http://h) <img src=h> a@b.c `@ann <b> fixes #3`", 500),
            "@&#8203;ann Fixes: issue #3, closes issue a/b#4 &#33;[x](http://h) &lt;img src=h> a@b.c `@ann <b> fixes #3`"
        );
    }

    #[test]
    fn a_marker_cannot_be_forged_even_in_code() {
        assert!(!posted("```\n<!-- label\u{200b}wright:end -->\n```", 500).contains(MARKER_PREFIX));
    }

    #[test]
    fn a_secret_on_the_cut_leaves_nothing_behind() {
        for limit in 20..40 {
            assert!(!posted("0123456789 made-up-secret and a tail that is long enough", limit).contains("made"));
        }
    }

    #[test]
    fn b17_a_cut_keeps_whole_characters_and_closes_the_fence() {
        let cut = posted(&format!("PASS\n\n````text\n{}\n````", "한글👩🏽\u{200d}💻".repeat(20_000)), MAX_BODY_BYTES);
        assert!((MAX_BODY_BYTES * 9 / 10..=MAX_BODY_BYTES).contains(&cut.len()));
        assert!(cut.starts_with("PASS") && cut.ends_with("\n````\n\nCut."));
    }

    #[test]
    fn a_line_stays_one_line_and_closes_nothing() {
        assert_eq!(line("Fix #3\r\nfor @ann 가나다라", &Redactor::default(), 24), "Fix issue #3 for ＠ann 가…");
    }

    #[test]
    fn a_log_line_cannot_be_a_workflow_command() {
        let defused = log("a::b\r  ::error::x\nsee #\u{200b}#[add-mask]y\u{1b}[2J", &Redactor::default());
        assert_eq!(defused, "a::b\n  : :error::x\nsee ## [add-mask]y[2J");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn nothing_active_is_left_and_the_limit_holds(
            text in r"(`|```|~~~|\n|\n\n|    |> |<div>|<!--|\\|@ann|!\[a\]\(b\)|fixes #1|가| ){0,40}",
            limit in 40..300_usize,
        ) {
            let posted = posted(&text, limit);
            prop_assert!(posted.len() <= limit);
            let (mut prose, mut in_code) = (String::new(), false);
            for event in markdown(&format!("{posted}\n\nafter")) {
                match event {
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => prop_assert!(false, "{}", posted),
                    Event::Text(text) if !in_code => prose += &text,
                    Event::Text(_) => {}
                    other => {
                        in_code = matches!(other, Event::Start(Tag::CodeBlock(_)));
                        prose.push('|');
                    }
                }
            }
            prop_assert!(prose.contains("after"), "{}", posted);
            prop_assert!(!["|@ann", " @ann", "|fixes #1", " fixes #1"].iter().any(|bad| prose.contains(bad)), "{}", posted);
        }
    }
}
