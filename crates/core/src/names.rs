//! The names that the server, the runner and the workflow agree on.

pub const WORKFLOW: &str = "ai-dev.yml";
pub const POLICY_PATH: &str = ".github/labelwright.toml";

/// Opens every hidden marker that Labelwright puts in a comment or a pull request.
pub const MARKER_PREFIX: &str = "<!-- labelwright:";

const BRANCH_PREFIX: &str = "ai/issue-";

pub fn marker(name: &str) -> String {
    format!("{MARKER_PREFIX}{name} -->")
}

pub fn work_branch(issue: u64) -> String {
    format!("{BRANCH_PREFIX}{issue}")
}

pub fn issue_of_branch(branch: &str) -> Option<u64> {
    let issue = branch.strip_prefix(BRANCH_PREFIX)?.parse().ok()?;
    (work_branch(issue) == branch).then_some(issue)
}

/// The folder that holds a request's plan and review, with its trailing slash.
pub fn trace_folder(issue: u64) -> String {
    format!(".harness/{issue}/")
}

/// Whether a changed file is more than a plan or a review.
pub fn is_implementation(path: &str) -> bool {
    !path.starts_with(".harness/")
}

/// A re-run keeps the run's id and its older artifacts, so the name carries the attempt.
pub fn outcome_artifact(attempt: u32) -> String {
    format!("labelwright-outcome-{attempt}")
}

/// The plan, patch and state with which a run ended, for a later run to go on from.
pub fn work_artifact(attempt: u32) -> String {
    format!("labelwright-work-{attempt}")
}

/// Whether git accepts `name` as a branch, and no program could take it for an option.
pub fn is_branch_name(name: &str) -> bool {
    let good_part = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(good_part)
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !name.contains("..")
        && !name.contains("@{")
        && !matches!(name, "@" | "HEAD")
        && !name.contains(|c: char| c.is_ascii_control() || " ~^:?*[\\".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_branch_name_belongs_to_an_issue() {
        assert_eq!(issue_of_branch("ai/issue-7"), Some(7));
        for other in ["ai/issue-07", "ai/issue-+7", "ai/issue-7-more", "ai/issue-", "fork/ai/issue-7"] {
            assert_eq!(issue_of_branch(other), None, "{other}");
        }
    }

    #[test]
    fn b18_branch_names_follow_gits_rules_and_no_stricter_ones() {
        for good in ["release/1.x", "fix#12", "a+b@c,d", "$(id)", "it's;ok", "기능/검색"] {
            assert!(is_branch_name(good), "{good}");
        }
        for bad in ["", "-x", "--upload-pack=x", "a..b", "a b", "a/", "/a", "a/.b", "a.lock", "a@{1}", "a:b", "a\n"] {
            assert!(!is_branch_name(bad), "{bad}");
        }
    }
}
