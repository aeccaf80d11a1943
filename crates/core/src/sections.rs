//! Splits a model's Markdown answer at the headings that a format names, however the model dressed them.

use pulldown_cmark::{Event, Tag};

use crate::text::{markdown, normalised, outgoing::close_fence};

/// Each heading from `names` in order of appearance, with the text under it. Other headings stay in that text.
pub fn split(answer: &str, names: &[&'static str]) -> Vec<(&'static str, String)> {
    let answer = normalised(answer);
    let plain = split_plain(&answer, names);
    if plain.iter().any(|(name, _)| *name == names[0]) {
        return plain;
    }
    // The answer may be wrapped in a fence. Models nest fences of the same length, so the last one is its end.
    let lines: Vec<_> = answer.lines().collect();
    let is_fence = |line: &&str| line.starts_with("```") || line.starts_with("~~~");
    let unwrapped = match (lines.iter().position(is_fence), lines.iter().rposition(is_fence)) {
        (Some(first), Some(last)) if first < last => split_plain(&lines[first + 1..last].join("\n"), names),
        _ => Vec::new(),
    };
    if unwrapped.len() > plain.len() { unwrapped } else { plain }
}

fn split_plain(text: &str, names: &[&'static str]) -> Vec<(&'static str, String)> {
    let mut headings = Vec::new();
    let mut depth = 0;
    for (event, range) in markdown(text).into_offset_iter() {
        // A heading inside a quote, a list or code is somebody else's.
        if depth == 0 && matches!(event, Event::Start(Tag::Heading { .. })) {
            let title = text[range.clone()].lines().next().unwrap_or_default();
            let (title, inline) = title.split_once(':').unwrap_or((title, ""));
            if let Some(name) = names.iter().find(|name| letters(name) == letters(title)) {
                headings.push((*name, range, inline.trim_matches([' ', '*', '#'])));
            }
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    let ends = headings.iter().skip(1).map(|(_, range, _)| range.start).chain([text.len()]);
    let section = |((name, range, inline), end): (&(_, std::ops::Range<usize>, _), usize)| {
        (*name, close_fence(format!("{inline}\n{}", &text[range.end..end]).trim()))
    };
    headings.iter().zip(ends).map(section).collect()
}

/// Drops case, numbering, plurals and filler: `2. **Risks & Unknowns**` is `Risks / unknowns`, and
/// `No changes needed` is `No change`.
fn letters(title: &str) -> String {
    let is_filler = |word: &&str| matches!(*word, "and" | "more" | "need" | "needs" | "needed" | "required");
    title
        .to_lowercase()
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !is_filler(word))
        .map(|word| word.trim_end_matches('s'))
        .collect()
}

/// All that stands under `name`, or nothing if that heading is missing.
pub fn text_of(sections: &[(&str, String)], name: &str) -> Option<String> {
    let parts: Vec<_> = sections.iter().filter(|(found, _)| *found == name).map(|(_, text)| text.as_str()).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n").trim().to_owned())
}
