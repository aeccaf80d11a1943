//! Text on its way in to a model, and on its way out to GitHub.

pub mod invisible;
pub mod outgoing;
pub mod redact;
pub mod visible;

use pulldown_cmark::{Options, Parser};

/// Reads Markdown with the extensions that GitHub has.
pub(crate) fn markdown(text: &str) -> Parser<'_> {
    let github = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH;
    Parser::new_ext(text, github | Options::ENABLE_TASKLISTS)
}

/// Without a byte order mark, and with every line ending in `\n`.
pub fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A code block that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Inline code, on one line, that nothing in `text` can close.
pub fn code(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    match longest_backtick_run(&text) {
        0 => format!("`{text}`"),
        run => format!("{0} {text} {0}", "`".repeat(run + 1)),
    }
}

/// The first few of `names` as inline code, and how many more there are.
pub fn code_list(names: &[String]) -> String {
    const SHOWN: usize = 20;
    let more = names.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!("{more} more"));
    names.iter().take(SHOWN).map(|name| code(name)).chain(more).collect::<Vec<_>>().join(", ")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// The start and the end of `text`, about `limit` bytes in all, with the cut marked.
pub fn excerpt(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 3);
    let tail = text.ceil_char_boundary(text.len() - (limit - limit / 3));
    format!("{}\n[{} bytes cut]\n{}", &text[..head], tail - head, &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_both_ends_and_whole_characters() {
        assert_eq!(excerpt("가나다라마바사", 10), "가\n[12 bytes cut]\n바사");
        assert_eq!(excerpt("short", 10), "short");
    }

    #[test]
    fn inline_code_survives_backticks_and_line_breaks() {
        assert_eq!(code("a`b\nc"), "`` a`b c ``");
    }
}
