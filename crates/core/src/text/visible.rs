//! Reduces Markdown to what a reader on GitHub sees, so that a maintainer approves all that a model reads.
//!
//! Text is kept only where the parser shows it as content. Between those places only punctuation survives, which
//! also covers hiding places that are not listed here, such as link definitions and surplus table cells.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::LazyLock,
};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Tag, TagEnd};
use regex::Regex;

use super::{invisible, markdown, normalised};

/// Tags that give text a shape. Others show nothing of themselves and are dropped.
const SHAPING_TAGS: &str = "a b blockquote br code dd del details div dl dt em h1 h2 h3 h4 h5 h6 hr i img ins kbd li \
                            ol p pre s samp strong sub summary sup table tbody td th thead tr tt ul";
/// Tags that GitHub escapes, and so shows as they were typed.
const ESCAPED_TAGS: &str = "iframe noembed noframes plaintext script style textarea title xmp";
/// Tags whose content is not shown. Left open they are words in a sentence, as in "the <video> element".
const CONCEALING_TAGS: &str = "audio math rp svg video";
/// These hide all that follows even when they are never closed.
const SWALLOWING_TAGS: &str = "noscript template";

static HTML: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r"<!--(?:-?>|(?s:.*?)-->)|<!\[CDATA\[(?s:.*?)\]\]>|<\?(?s:.*?)\?>";
    let tag = r#"<(?<slash>/?)(?<name>[A-Za-z][^\s/>]*)(?<attributes>(?:[^>"']|"[^"]*"|'[^']*')*)>"#;
    let bogus_comment = r"<[?/][^>]*>|<!(?:[^->]|-[^->])[^>]*>";
    let reference = r"&#(?:[xX](?<hex>[0-9A-Fa-f]+)|(?<decimal>[0-9]+));?";
    Regex::new(&format!("{comment}|{tag}|{bogus_comment}|{reference}|(?<unclosed><[A-Za-z!?/](?s:.*))"))
        .expect("a valid pattern")
});

static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([^\s=]+)\s*=\s*("[^"]*"|'[^']*'|\S+)"#).expect("a valid pattern"));

pub fn text(source: &str) -> String {
    // Parsed before invisible characters go, because one inside a fence changes what GitHub takes for code.
    let source = normalised(source);
    let lower_case = source.to_ascii_lowercase();
    let last_closed =
        CONCEALING_TAGS.split(' ').filter_map(|name| Some((name, lower_case.rfind(&format!("</{name}"))?))).collect();
    let mut reader =
        Reader { source: &source, last_closed, html_start: 0, read: 0, seen: String::new(), concealed_by: None };
    let mut cited = HashSet::new();
    let mut link = None;
    let mut events = markdown(&source).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let mut skip_inside = || {
            let mut depth = 1;
            events
                .by_ref()
                .take_while(move |(event, _)| {
                    depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
                    depth > 0
                })
                .count()
        };
        match event {
            Event::Text(text) if source[range.clone()].starts_with('&') => reader.replace(range, &text),
            Event::Text(_) | Event::Code(_) | Event::TaskListMarker(_) => reader.keep(range),
            Event::InlineHtml(html) => reader.html(range, &html),
            Event::Start(Tag::HtmlBlock) => {
                skip_inside();
                reader.html(range.clone(), &source[range]);
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => reader.fence(range.start, &info),
            Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => {
                skip_inside();
                reader.keep(range);
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                reader.keep(range.start..range.start + 1);
                link = Some((dest_url, reader.seen.len()));
            }
            Event::End(TagEnd::Link) => {
                reader.replace(range.end..range.end, "");
                // A link without text cannot even be hovered over.
                let target = link.take().filter(|(_, start)| !reader.seen[*start..].trim().is_empty());
                reader.show(&format!("]({})", target.as_ref().map_or("", |(target, _)| address(target))));
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                skip_inside();
                reader.replace(range, &format!("![]({})", address(&dest_url)));
            }
            Event::FootnoteReference(name) => {
                cited.insert(name.to_lowercase());
                reader.replace(range, &format!("[^{}]", footnote_mark(&name)));
            }
            Event::Start(Tag::FootnoteDefinition(name)) if cited.remove(&name.to_lowercase()) => {
                let label = source[range.clone()].find("]:").map_or(0, |at| at + 2);
                reader.replace(range.start..range.start + label, &format!("[^{}]:", footnote_mark(&name)));
            }
            Event::Start(Tag::FootnoteDefinition(_)) => {
                skip_inside();
                reader.replace(range, "");
            }
            _ => {}
        }
    }
    reader.replace(source.len()..source.len(), "");
    if reader.concealed_by.is_some() {
        reader.seen += "\n\n[The rest is left out: an HTML tag or comment that is never closed hides it on GitHub.]";
    }
    invisible::strip(&reader.seen).trim_start_matches('\n').trim_end().to_owned()
}

struct Reader<'a> {
    source: &'a str,
    /// Where each of [`CONCEALING_TAGS`] is closed for the last time.
    last_closed: HashMap<&'static str, usize>,
    /// Where the HTML that is being read starts.
    html_start: usize,
    read: usize,
    seen: String,
    /// The tag that hides what follows, until it is closed.
    concealed_by: Option<String>,
}

impl Reader<'_> {
    fn keep(&mut self, range: Range<usize>) {
        let source = self.source;
        self.replace(range.clone(), &source[range.start.max(self.read).min(range.end)..range.end]);
    }

    fn replace(&mut self, range: Range<usize>, text: &str) {
        let source = self.source;
        for line in source.get(self.read..range.start).unwrap_or_default().split_inclusive('\n') {
            let markup = leading_markup(line);
            self.show(markup);
            if markup.len() < line.len() && line.ends_with('\n') {
                self.show("\n");
            }
        }
        self.show(text);
        self.read = self.read.max(range.end);
    }

    fn show(&mut self, text: &str) {
        if self.concealed_by.is_none() {
            self.seen.push_str(text);
        }
    }

    /// Of the words after a fence, only the language has any effect on the page.
    fn fence(&mut self, start: usize, info: &str) {
        let line = self.source[start..].split('\n').next().unwrap_or_default();
        let marks = &line[..line.len() - line.trim_start_matches(['`', '~', ' ']).len()];
        let language = info.split_whitespace().next().filter(|word| word.len() <= 16).unwrap_or_default();
        self.replace(start..start + line.len(), &format!("{marks}{language}"));
    }

    fn html(&mut self, range: Range<usize>, html: &str) {
        self.html_start = range.start;
        self.replace(range, "");
        let mut read = 0;
        for found in HTML.captures_iter(html) {
            let whole = found.get_match();
            self.show(&html[read..whole.start()]);
            read = whole.end();
            let number = |group, radix| u32::from_str_radix(found.name(group)?.as_str(), radix).ok();
            if let Some(name) = found.name("name") {
                self.tag(&found["slash"], &name.as_str().to_ascii_lowercase(), &found["attributes"]);
            } else if let Some(character) = number("hex", 16).or(number("decimal", 10)).and_then(char::from_u32) {
                self.show(character.encode_utf8(&mut [0; 4]));
            } else if found.name("unclosed").is_some() {
                // A browser reads on for the end of the tag or comment, past the end of this block.
                self.concealed_by = Some(String::new());
            }
        }
        self.show(&html[read..]);
    }

    fn tag(&mut self, slash: &str, name: &str, attributes: &str) {
        let is_among = |names: &str| names.split(' ').any(|known| known == name);
        let is_closed_later =
            || self.last_closed.get(name).is_some_and(|at| *at >= self.html_start) && !attributes.ends_with('/');
        if self.concealed_by.is_some() {
            self.concealed_by.take_if(|open| slash == "/" && open == name);
        } else if is_among(ESCAPED_TAGS) {
            self.show(&format!("<{slash}{name}{attributes}>"));
        } else if slash.is_empty() && (is_among(SWALLOWING_TAGS) || (is_among(CONCEALING_TAGS) && is_closed_later())) {
            self.concealed_by = Some(name.to_owned());
        } else if is_among(SHAPING_TAGS) {
            let is_target = |key: &str| matches!((slash, name, key), ("", "a", "href") | ("", "img", "src"));
            let target = ATTRIBUTE.captures_iter(attributes).find(|found| is_target(&found[1].to_ascii_lowercase()));
            let target =
                target.map(|found| format!(" {}=\"{}\"", &found[1], address(found[2].trim_matches(['"', '\'']))));
            self.show(&format!("<{slash}{name}{}>", target.unwrap_or_default()));
        }
    }
}

/// The punctuation and list numbers that a line starts with.
fn leading_markup(line: &str) -> &str {
    let mut rest = line;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || r">*_~#|-+=:`\".contains(c));
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        match after_number.strip_prefix(['.', ')']) {
            Some(after_marker) if after_number.len() < rest.len() => rest = after_marker,
            _ => return &line[..line.len() - rest.len()],
        }
    }
}

/// A target shows on hover, but one with spaces is a sentence.
fn address(target: &str) -> &str {
    if target.contains(char::is_whitespace) { "" } else { target }
}

/// GitHub shows a number in place of a footnote's name.
fn footnote_mark(name: &str) -> &str {
    &name[..name.floor_char_boundary(4)]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    const HIDING_PLACES: [&str; 27] = [
        "a <!-- SECRET --> b",
        "<!--\nSECRET\n\nSECRET\n-->",
        "> <!-- SECRET\n> SECRET -->",
        "<div>\n<!-- SECRET > SECRET\n\nSECRET",
        "<div title=\"a > SECRET\">x</div>",
        "<div title=\"x\n\nSECRET",
        "[a](http://x \"SECRET\")",
        "[a](<SECRET words>)",
        "[](http://x/SECRET)",
        "[a][r]\n\n[r]: http://x 'SECRET'",
        "[a][SECRET]\n\n[SECRET]: http://x",
        "[//]: # (SECRET)",
        "[q]: a\n[q]: b \"SECRET\"",
        "![SECRET **SECRET**](http://x/i.png \"SECRET\")",
        "[![SECRET](http://x/i.png)](http://x)",
        "<img alt='src=SECRET' src=\"http://x/i.png\" data-x=SECRET>",
        "a <span SECRET>b</span> <SECRET>",
        "<?SECRET?>",
        "a <![CDATA[ > SECRET ]]> <!X SECRET>",
        "```sh SECRET\nls\n```",
        "| a |\n|---|\n| b | SECRET |",
        "[^n]: SECRET",
        "<svg>\n\nSECRET\n\n</svg>",
        "`\u{200b}``\n<!-- SECRET -->\n`\u{200b}``",
        "- a\n  <!-- SECRET -->",
        "# h <!-- SECRET -->",
        "a&#xE0053;&#917573;\n\n<p>&#xE0053</p>",
    ];

    const SHOWN: [&str; 9] = [
        "# 제목\n\n결제가 **실패**합니다. _Ошибка_ ~~x~~ می\u{200c}خواهم 👩🏽\u{200d}💻",
        "```html\n<!-- kept --> <img alt=\"kept\"> &#8203; [a](b \"kept\")\n\n\tx\n```",
        "Use `<!-- kept -->` and `Vec<String>`; 1 < 2 & 3 > 2, \\*star\\*",
        "1. one\n   - [x] two\n\n     ```\n     code\n     ```\n10) ten\n\n> quote\n> more  \n> end",
        "| a | b |\n|:--|--:|\n| 1 | `2` \\| 3 |",
        "See [the **docs**](https://example.com/a_(b)), <https://example.com> and [brackets].",
        "Title\n=====\n\n    indented <!-- kept -->\n\n---",
        "<details>\n<summary>Log</summary>\n\nline\n\n</details>",
        "Cited[^1].\n\n[^1]: The note.",
    ];

    #[test]
    fn hidden_text_goes_and_the_text_before_it_stays() {
        for place in HIDING_PLACES {
            let seen = text(&format!("before\n\n{place}"));
            assert!(seen.starts_with("before"), "{place:?} gave {seen:?}");
            assert!(
                !seen.to_uppercase().contains("SECRET") && seen.is_ascii() && !seen.contains("&#"),
                "{place:?} gave {seen:?}"
            );
        }
    }

    #[test]
    fn shown_text_is_unchanged_however_it_was_saved() {
        for shown in SHOWN {
            assert_eq!(text(shown), shown);
            assert_eq!(text(&format!("\u{feff}{}\r\n", shown.replace('\n', "\r\n"))), shown);
        }
    }

    #[test]
    fn links_and_images_keep_their_targets() {
        assert_eq!(text("[a][r] ![alt](i.png 't') end\n\n[r]: http://x 'title'"), "[a](http://x) ![](i.png) end");
        assert_eq!(text("<img width=5 alt=\"shot\" src=\"http://x/i.png\" />"), "<img src=\"http://x/i.png\">");
    }

    #[test]
    fn a_word_in_angle_brackets_takes_nothing_else_with_it() {
        for tag in ["<Object>", "<video>", "<svg/>", "<Audio src={x} />", "<math>"] {
            assert_eq!(
                text(&format!("It returns {tag} and crashes.\n\n## Steps")),
                "It returns  and crashes.\n\n## Steps"
            );
        }
        assert_eq!(text("The <title> is wrong."), "The <title> is wrong.");
        assert!(text("The <template> tag.\n\nMore.").ends_with("hides it on GitHub.]"));
    }

    #[test]
    fn invisible_characters_go_from_code_too() {
        assert_eq!(text("```\nif a\u{202e}b {\u{200b}}\n```\n`x\u{e0041}`"), "```\nif ab {}\n```\n`x`");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn hidden_text_goes_in_any_company(
            before in prop::sample::select(&SHOWN[..]),
            place in prop::sample::select(&HIDING_PLACES[..]),
            after in prop::sample::select(&SHOWN[..]),
        ) {
            let seen = text(&format!("{before}\n\nthen\n\n{place}\n\n{after}"));
            prop_assert!(seen.starts_with(before) && !seen.contains("SECRET"), "{}", seen);
        }

        #[test]
        fn any_markup_is_read_without_panic_or_blow_up(source in r#"([\[\]()<>!`~^:|&#;"\-\n\t a가]|<!--|-->|```|\[\^a\]){0,60}"#) {
            prop_assert!(text(&source).len() <= 8 * source.len() + 100);
        }
    }
}
