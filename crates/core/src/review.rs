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

/// Takes the verdict off the start of `text`. A pass that is hedged, taken back or offered among others is none.
fn read_verdict(text: &str) -> Option<(Verdict, &str)> {
    const WORDS: [(&str, Verdict); 3] =
        [("PASS", Verdict::Pass), ("NEEDS_CHANGES", Verdict::NeedsChanges), ("BLOCKED", Verdict::Blocked)];
    let start = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, verdict) = WORDS.into_iter().find(|(word, _)| {
        start.get(..word.len()).is_some_and(|start| start.replace([' ', '-'], "_").eq_ignore_ascii_case(word))
    })?;
    let (before, rest) = (&text[..text.len() - start.len()], start[word.len()..].trim_start_matches(['*', '_', '`']));
    let is_clear =
        !rest.starts_with(char::is_alphanumeric) && (verdict != Verdict::Pass || is_plain_pass(before, rest));
    is_clear.then(|| (verdict, rest.trim_start_matches([' ', '.', ',', ':', '-', '–', '—']).trim()))
}

fn is_plain_pass(before: &str, after: &str) -> bool {
    const HEDGES: &str = "after although assuming blocked but except however if needs no not once only pending \
                          provided unless until when";
    let line = after.lines().next().unwrap_or_default().trim().to_lowercase();
    let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    // Hedges are known only in English, so a remark in another script gets the question asked again.
    let is_remark = line.starts_with(['.', ':', '-', '–', '—', '(', '✅'])
        && words.iter().all(|word| word.is_ascii() && !HEDGES.split_whitespace().any(|hedge| hedge == *word));
    before.chars().all(|c| c.is_whitespace() || "*_`-\"✅".contains(c))
        && !line.contains(['?', '❌'])
        && (words.is_empty() || is_remark)
        && !["NEEDS_CHANGES", "NEEDS CHANGES", "BLOCKED"].iter().any(|other| after.contains(other))
}

impl Review {
    pub fn concerns(&self) -> &str {
        &self.sections[2]
    }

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
            ("## Verdict\n**PASS** (minor nits)\n\nNo test is missing.", Verdict::Pass),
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
            "## Verdict\n❌ PASS",
            "## Verdict\nPASS - but only once the injection is fixed",
            "## Verdict\nPASS: no. This needs changes.",
            "## Verdict\nPASS\n\nCorrection: NEEDS_CHANGES, the test is wrong.",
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
