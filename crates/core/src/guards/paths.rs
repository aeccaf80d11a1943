//! What a path's name says of it.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

/// Each pattern is a path or a glob, and covers everything in a folder that it matches. Case does not matter.
pub struct Patterns(GlobSet);

impl Patterns {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let glob =
            |pattern: &str| GlobBuilder::new(pattern).case_insensitive(true).literal_separator(true).build().ok();
        // Also taken literally, as `app/[id]/page.tsx` must be.
        let both = |pattern: &str| [glob(pattern), glob(&globset::escape(pattern))];
        let globs = patterns
            .into_iter()
            .flat_map(|pattern| both(pattern.as_ref().trim_start_matches("./").trim_matches('/')))
            .flatten();
        Self(GlobSet::new(globs.collect::<Vec<_>>()).unwrap_or_default())
    }

    pub fn covers(&self, path: &str) -> bool {
        self.0.is_match(path) || self.covers_folder_of(path)
    }

    pub(super) fn covers_folder_of(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.0.is_match(&path[..end]))
    }
}

pub(super) static DOCS: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::new(["**/{doc,docs}", "**/*.{md,mdx,rst,adoc,txt}", "**/{README,CHANGELOG,LICENSE}*"]));

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Where the link at `path` leads. Nothing if that is out of the tree, or depends on another link.
pub(super) fn resolve_link(path: &str, target: &[u8]) -> Option<String> {
    let target = str::from_utf8(target).ok().filter(|target| !target.starts_with('/'))?;
    let mut parts: Vec<_> = path.split('/').collect();
    parts.pop();
    let mut has_descended = false;
    for part in target.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            // What was just entered may itself be a link, and then its parent is anywhere.
            ".." if has_descended => return None,
            ".." => _ = parts.pop()?,
            _ => {
                has_descended = true;
                parts.push(part);
            }
        }
    }
    Some(parts.join("/"))
}
