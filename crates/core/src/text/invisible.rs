//! Removes characters that take no room on screen, except where a script or an emoji needs them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const INVISIBLE: &str = r"[[\p{Default_Ignorable_Code_Point}\p{Cc}\x{FFF9}-\x{FFFB}]--[\t\n]]";

/// Scripts whose spelling depends on the zero-width joiner and non-joiner.
const JOINING: &str = r"[[\p{scx=Arabic}\p{Syriac}\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Gujarati}\p{Oriya}\p{Tamil}\p{Telugu}\p{Kannada}\p{Malayalam}\p{Sinhala}\p{Myanmar}\p{Khmer}]--\p{Default_Ignorable_Code_Point}]";

/// Matches either a sequence that needs its invisible characters, or a run of stray ones.
static SEQUENCE_OR_STRAY: LazyLock<Regex> = LazyLock::new(|| {
    let emoji = r"\p{Extended_Pictographic}\p{Emoji_Modifier}?[\x{FE0E}\x{FE0F}]?";
    // Tag characters can spell anything, so only the three flags that fonts draw are kept.
    let tags = |code: &str| code.bytes().map(|byte| format!(r"\x{{E00{byte:X}}}")).collect::<String>();
    let flag = format!(r"\x{{1F3F4}}(?:{})\x{{E007F}}", ["gbeng", "gbsct", "gbwls"].map(tags).join("|"));
    let keycap = r"[0-9#*]\x{FE0F}\x{20E3}";
    let word = format!(r"(?:{JOINING}[\x{{200C}}\x{{200D}}])+");
    Regex::new(&format!(r"{flag}|{emoji}(?:\x{{200D}}{emoji})*|{keycap}|{word}|({INVISIBLE}+)"))
        .expect("a valid pattern")
});

pub fn strip(text: &str) -> String {
    // Most requests are ASCII, and never pay for compiling the pattern.
    if text.is_ascii() {
        return text.replace(|c: char| c.is_control() && !matches!(c, '\t' | '\n'), "");
    }
    let keep_sequences =
        |found: &Captures<'_>| if found.get(1).is_some() { String::new() } else { found[0].to_owned() };
    SEQUENCE_OR_STRAY.replace_all(text, keep_sequences).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_and_emoji_sequences_survive() {
        for text in [
            "결제 화면이 깨집니다",
            "Ошибка при сохранении, й",
            "می\u{200c}خواهم کتاب\u{200c}ها",
            "क्\u{200d}ष",
            "👨\u{200d}👩\u{200d}👧\u{200d}👦 👩🏽\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3} 🇰🇷 ⚠\u{fe0f}",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        ] {
            assert_eq!(strip(text), text);
        }
    }

    #[test]
    fn stray_invisible_characters_go() {
        for (text, seen) in [
            ("a\u{200b}b\u{200c}c\u{200d}d\u{2060}e\u{feff}f\u{ad}g", "abcdefg"),
            ("x\u{202e}y\u{2066}z\u{200f}", "xyz"),
            ("hi\u{e0069}\u{e0067}\u{e007f}", "hi"),
            ("🏴\u{e0072}\u{e006d}\u{e007f}", "🏴"),
            ("😀\u{fe0f}\u{fe01}\u{e0101}\u{200d}", "😀\u{fe0f}"),
            ("ب\u{200c}\u{200d}\u{200c}ب", "ب\u{200c}ب"),
            ("가\u{3164}나", "가나"),
            ("a\u{1b}b\0\tc\n", "ab\tc\n"),
        ] {
            assert_eq!(strip(text), seen);
        }
    }
}
