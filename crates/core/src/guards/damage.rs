//! Rules on what must never get into a file: secrets, and text that an editor or a model has garbled.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::{Change, Mode, Rule, Version, lines_not_in};
use crate::text::redact::Redactor;

/// A Hangul syllable's three bytes, each read as a character of Latin-1 or Windows-1252.
static MOJIBAKE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[ê-í][\x{80}-\x{BF}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]{2}").expect("a valid pattern"));
static ESCAPED_HANGUL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(?:\\u\{?|&#x)(?:a[c-f]|[bc][0-9a-f]|d[0-7])[0-9a-f]{2}|&#(?:4[4-9]|5[0-5])\d{3};|(?:\\x|%)e[a-d](?:\\x|%)[89ab]").expect("a valid pattern")
});

pub fn judge(change: &Change, redactor: &Redactor) -> Vec<(Rule, bool)> {
    let Some(new) = &change.new else { return Vec::new() };
    let [old_lossy, new_lossy] = [&change.old, &change.new].map(|version| {
        String::from_utf8_lossy(version.as_ref().and_then(|version| version.content.as_deref()).unwrap_or_default())
    });
    let added: Vec<_> = lines_not_in(&new_lossy, &old_lossy).collect();
    // An edit beside a token that was there before adds no secret.
    let leaks = redactor.find(&added.join("\n")).iter().any(|secret| !old_lossy.contains(secret.as_str()));
    vec![(Rule::Secret, leaks), (Rule::DamagedText, is_damaged(change, new))]
}

fn is_damaged(change: &Change, new: &Version) -> bool {
    let Some(bytes) = new.content.as_deref().filter(|_| new.mode != Mode::Link) else { return false };
    let was_text = change.old.as_ref().map(|old| old.text().is_some());
    let (old, new) = match (was_text, new.text()) {
        // A file that was never UTF-8 is left as it is, and a new one with a NUL is a binary.
        (Some(false), _) => return false,
        (None, None) => return !bytes.contains(&0),
        (Some(true), None) => return str::from_utf8(bytes).is_err(),
        (_, Some(_)) => change.texts(),
    };
    let grows = |count: &dyn Fn(&str) -> usize| count(new) > count(old);
    let loses_hangul = old.matches(is_hangul).count() > new.matches(is_hangul).count();
    grows(&|text| text.matches('\u{fffd}').count())
        || (!new.is_ascii() && grows(&|text| MOJIBAKE.find_iter(text).count()))
        || (loses_hangul
            && (grows(&|text| ESCAPED_HANGUL.find_iter(text).count()) || has_question_marks_for_hangul(old, new)))
}

fn has_question_marks_for_hangul(old: &str, new: &str) -> bool {
    let added: HashSet<_> = lines_not_in(new, old).collect();
    lines_not_in(old, new)
        .filter(|line| line.contains(is_hangul))
        .any(|line| added.contains(line.replace(is_hangul, "?").as_str()))
}

fn is_hangul(character: char) -> bool {
    ('가'..='힣').contains(&character)
}
