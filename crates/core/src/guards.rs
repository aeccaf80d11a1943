//! Judges a patch by the files that it touches. The repair loop asks first, and `publish` asks again.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use crate::{names, text::code};

pub const MAX_FILES: usize = 100;
pub const MAX_PATCH_BYTES: u64 = 4 << 20;

/// Each matches a file of that name and everything in a folder of that name.
const PROTECTED: &[&str] = &[
    ".github",
    ".harness",
    // Secrets
    "**/.env*",
    "**/*.{pem,key,p12}",
    "**/secrets.y*ml",
    "**/.npmrc",
    // Git and its hooks
    "**/{.git,.husky,.githooks,.git-hooks,.hooks,.lefthook,.cargo-husky}",
    "**/{lefthook,.lefthook,.pre-commit-config}.y*ml",
    // Agent configuration
    "**/{AGENTS,AGENTS.override,CLAUDE,CLAUDE.local,GEMINI}.md",
    "**/{.agents,.claude,.codex,.cursor,.gemini,.windsurf}",
    "**/{.aider*,.clinerules,.cursorrules,.mcp.json,.windsurfrules}",
];

static PROTECTED_SET: LazyLock<GlobSet> = LazyLock::new(|| {
    let glob = |pattern| GlobBuilder::new(pattern).case_insensitive(true).literal_separator(true).build();
    GlobSet::new(PROTECTED.iter().map(|pattern| glob(pattern).expect("a valid glob"))).expect("valid globs")
});

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    ProtectedPath,
    TooLarge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub rule: Rule,
    /// Empty when the rule is about the whole patch.
    pub path: String,
}

pub struct Patch<'a> {
    /// A renamed file is listed under both of its names.
    pub paths: &'a [String],
    pub bytes: u64,
}

/// `issue` owns its folder under `.harness/`. `engine_scripts` are agent configuration like any other.
pub fn judge(patch: &Patch<'_>, issue: Option<u64>, engine_scripts: &[String]) -> Vec<Violation> {
    let own_folder = issue.map(names::trace_folder);
    let is_protected = |path: &&String| {
        let own = own_folder.as_deref().and_then(|folder| path.strip_prefix(folder));
        is_protected_name(own.unwrap_or(path)) || engine_scripts.contains(path)
    };
    let protected = patch.paths.iter().filter(is_protected).take(MAX_FILES);
    let mut violations: Vec<_> =
        protected.map(|path| Violation { rule: Rule::ProtectedPath, path: path.clone() }).collect();
    if patch.paths.len() > MAX_FILES || patch.bytes > MAX_PATCH_BYTES {
        violations.push(Violation { rule: Rule::TooLarge, path: String::new() });
    }
    violations
}

fn is_protected_name(path: &str) -> bool {
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    (PROTECTED_SET.is_match(path) && !is_env_template(path)) || folders.any(|folder| PROTECTED_SET.is_match(folder))
}

fn is_env_template(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.starts_with(".env") && ["example", "sample", "template", "dist"].iter().any(|ending| name.ends_with(ending))
}

pub fn describe(violations: &[Violation]) -> String {
    let describe = |violation: &Violation| match violation.rule {
        Rule::ProtectedPath => format!("{} is protected", code(&violation.path)),
        Rule::TooLarge => format!("the patch is above {MAX_FILES} files or {} MiB", MAX_PATCH_BYTES >> 20),
    };
    violations.iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(path: &str) -> bool {
        !judge(&Patch { paths: &[path.to_owned()], bytes: 1 }, Some(7), &["tools/agent.sh".to_owned()]).is_empty()
    }

    #[test]
    fn protected_paths_are_refused_at_any_depth_and_in_any_case() {
        let paths = ".github/workflows/ci.yml .GitHub/labelwright.toml .github .env app/.env.local .envrc .env.example/x \
                     certs/a.PEM a.key a.p12 config/secrets.yml secrets.yaml web/.npmrc .husky/pre-commit .githooks/x \
                     AGENTS.md pkg/claude.md .gemini/settings.json .mcp.json tools/agent.sh .harness .harness/7 \
                     .harness/8/plan.md .harness/70/plan.md .harness/knowledge/corrections.md .harness/7/.env \
                     .github/.env.example";
        for path in paths.split(' ') {
            assert!(is_refused(path), "{path}");
        }
    }

    #[test]
    fn ordinary_paths_and_templates_pass() {
        let paths = ".env.example app/.env.local.sample src/env.rs src/keys.rs src/hooks/use.ts docs/agents.txt \
                     .gitignore .harness/7/plan.md 문서/안내.md";
        for path in paths.split(' ') {
            assert!(!is_refused(path), "{path}");
        }
    }

    #[test]
    fn a_patch_is_refused_just_past_each_limit() {
        let paths: Vec<_> = (0..=MAX_FILES).map(|n| n.to_string()).collect();
        let count = |paths, bytes| judge(&Patch { paths, bytes }, None, &[]).len();
        assert_eq!(count(&paths[1..], MAX_PATCH_BYTES), 0);
        assert_eq!(count(&paths, 1), 1);
        assert_eq!(count(&paths[1..], MAX_PATCH_BYTES + 1), 1);
    }
}
