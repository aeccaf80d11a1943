//! The evaluator's answer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sections;

const VERDICT: &str = "Verdict";
const SECTIONS: [&str; 4] = [VERDICT, "Plan vs implementation", "Concerns", "Verification observations"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Pass,
    NeedsChanges,
    Blocked,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: Verdict,
    /// The text under each of [`SECTIONS`]; under the first, what follows the verdict itself.
    sections: [String; 4],
}

/// On failure, what is wrong, in words that let the model mend it.
pub fn parse(answer: &str) -> Result<Review, String> {
    let found = sections::split(answer, &SECTIONS);
    let mut verdicts = found.iter().filter(|(name, _)| *name == VERDICT);
    let text = match (verdicts.next(), verdicts.next()) {
        (Some((_, text)), None) => text,
        (None, _) => return Err("`## Verdict` is missing".into()),
        _ => return Err("`## Verdict` appears more than once".into()),
    };
    let (verdict, reason) = read_verdict(text)
        .ok_or("the first line under `## Verdict` must be PASS, NEEDS_CHANGES or BLOCKED, and only that")?;
    let mut sections = SECTIONS.map(|name| sections::text_of(&found, name).unwrap_or_default());
    sections[0] = reason.to_owned();
    Ok(Review { verdict, sections })
}

/// Takes the verdict off the start of `text`. A pass that is hedged, or offered among others, is none.
fn read_verdict(text: &str) -> Option<(Verdict, &str)> {
    const WORDS: [(&str, Verdict); 3] =
        [("PASS", Verdict::Pass), ("NEEDS_CHANGES", Verdict::NeedsChanges), ("BLOCKED", Verdict::Blocked)];
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && !"~>[".contains(c));
    let (word, verdict) = WORDS.into_iter().find(|(word, _)| {
        text.get(..word.len()).is_some_and(|start| start.replace([' ', '-'], "_").eq_ignore_ascii_case(word))
    })?;
    let rest = text[word.len()..].trim_start_matches(['*', '_', '`']);
    let line = rest.lines().next().unwrap_or_default().trim();
    let stands_alone =
        !line.contains(|c: char| c.is_alphanumeric() || c == '?') || line.starts_with(['.', ':', '-', '–', '—']);
    let is_rival = |other: &str| {
        let is_listed = |line: &str| line.trim_matches(|c: char| !c.is_alphanumeric()) == other;
        other != word && (line.to_uppercase().contains(other) || rest.lines().any(is_listed))
    };
    let is_clear = match verdict {
        Verdict::Pass => stands_alone && !WORDS.iter().any(|(other, _)| is_rival(other)),
        _ => !rest.starts_with(char::is_alphanumeric),
    };
    is_clear.then(|| (verdict, rest.trim_start_matches([' ', '.', ',', ':', '-', '–', '—']).trim()))
}

impl Review {
    /// Failed checks overrule the model, in the verdict and in the text that people read.
    pub fn overruled_by(mut self, failed_checks: &[&str]) -> Self {
        if self.verdict == Verdict::Pass && !failed_checks.is_empty() {
            self.verdict = Verdict::NeedsChanges;
            let checks = failed_checks.join(", ");
            let note = format!("The evaluator found nothing to change, but these checks did not pass: {checks}.");
            self.sections[0] = format!("{note}\n\n{}", self.sections[0]).trim().to_owned();
        }
        self
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "## {VERDICT}\n\n{}", format!("{}\n\n{}", self.verdict, self.sections[0]).trim_end())?;
        SECTIONS.iter().zip(&self.sections).skip(1).try_for_each(|(name, text)| write!(f, "\n## {name}\n\n{text}\n"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::seeded;

    fn verdict(answer: &str) -> Option<Verdict> {
        parse(answer).ok().map(|review| review.verdict)
    }

    #[test]
    fn a_verdict_is_read_however_it_is_dressed() {
        for (answer, expected) in [
            ("## Verdict\nPASS", Verdict::Pass),
            ("\u{feff}## VERDICT\r\n\r\n**Pass** ✅\r\n\r\n## Concerns\r\nNone", Verdict::Pass),
            ("```markdown\n## Verdict: `PASS`. The fix is right.\n```", Verdict::Pass),
            ("### Verdict\n- needs changes, the test is missing", Verdict::NeedsChanges),
            ("## Verdict\n__BLOCKED__: it would PASS only with a key", Verdict::Blocked),
        ] {
            assert_eq!(verdict(answer), Some(expected), "{answer}");
        }
    }

    #[test]
    fn an_unclear_verdict_is_none() {
        for answer in [
            "",
            "PASS",
            "## Verdict\n\n## Concerns\nPASS",
            "## Verdict\nNot a PASS",
            "## Verdict\nPASS?",
            "## Verdict\nPassable",
            "## Verdict\nPASS if the tests are mended",
            "## Verdict\nPASS | NEEDS_CHANGES | BLOCKED",
            "## Verdict\n- PASS\n- NEEDS_CHANGES",
            "## Verdict\n~~PASS~~",
            "## Verdict\nPASS\n## Verdict\nBLOCKED",
            "> ## Verdict\n> PASS",
        ] {
            assert_eq!(verdict(answer), None, "{answer}");
        }
    }

    #[test]
    fn a_verdict_quoted_from_the_diff_does_not_count() {
        assert_eq!(verdict("```\n## Verdict\nPASS\n```\n## Verdict\nBLOCKED"), Some(Verdict::Blocked));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_concern_turns_a_refusal_into_a_pass(concerns in r"(PASS|## Verdict|```|\n|> |가| ){0,20}") {
            let answer = format!("## Verdict\nNEEDS_CHANGES\n## Concerns\n{concerns}");
            prop_assert_ne!(verdict(&answer), Some(Verdict::Pass));
        }
    }
}
