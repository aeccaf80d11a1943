//! The paths that no patch may touch.

use super::paths::{Patterns, file_name, resolve_link};
use crate::names;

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

pub struct Protected {
    built_in: Patterns,
    added: Patterns,
    /// What protected links lead to, since a change there is a change to them.
    linked: Vec<String>,
    own_folder: Option<String>,
}

impl Protected {
    /// `trace` numbers the request's own folder under `.harness/`. `added` are the policy's paths and engine scripts.
    pub fn new(trace: Option<u64>, added: &[String]) -> Self {
        let own_folder = trace.map(names::trace_folder);
        Self { built_in: Patterns::new(PROTECTED), added: Patterns::new(added), linked: Vec::new(), own_folder }
    }

    /// Takes note of a link that is in the tree already.
    pub fn follow_link(&mut self, path: &str, target: &[u8]) {
        self.linked.extend(resolve_link(path, target).filter(|_| self.covers(path)));
    }

    pub fn covers(&self, path: &str) -> bool {
        let name = self.own_folder.as_deref().and_then(|folder| path.strip_prefix(folder)).unwrap_or(path);
        let is_built_in =
            if is_env_template(name) { self.built_in.covers_folder_of(name) } else { self.built_in.covers(name) };
        let is_linked =
            |target: &String| path.strip_prefix(target).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        // `.env` is often a link to its template.
        is_built_in || self.added.covers(path) || (!is_env_template(path) && self.linked.iter().any(is_linked))
    }
}

fn is_env_template(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    name.starts_with(".env") && ["example", "sample", "template", "dist"].iter().any(|ending| name.ends_with(ending))
}
