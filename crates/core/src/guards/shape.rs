//! Rules on what kind of thing a file is, and on changes that hide a small edit in a large diff.

use super::{Change, Mode, Protected, Rule, Version, lines_not_in, paths::resolve_link};

const SMALLEST_REWRITE_LINES: usize = 20;

pub fn judge(change: &Change, protected: &Protected) -> Vec<(Rule, bool)> {
    let (old, new) = (change.old.as_ref(), change.new.as_ref());
    let link = new
        .filter(|new| new.mode == Mode::Link)
        .map(|link| resolve_link(&link.path, link.content.as_deref().unwrap_or_default()));
    let is_executable = |version: &Version| version.mode == Mode::Executable;
    let is_binary = |version: &Version| version.content.as_ref().is_some_and(|bytes| bytes.contains(&0));
    let (old_text, new_text) = change.texts();
    vec![
        (
            Rule::Submodule,
            change
                .versions()
                .any(|version| version.mode == Mode::Submodule || version.path.eq_ignore_ascii_case(".gitmodules")),
        ),
        (Rule::LinkOutOfTree, link == Some(None)),
        (Rule::ProtectedPath, link.flatten().is_some_and(|target| protected.covers(&target))),
        (Rule::TooLarge, new.is_some_and(|new| new.content.is_none() && new.mode != Mode::Submodule)),
        (Rule::NewBinary, new.is_some_and(is_binary) && !old.is_some_and(is_binary)),
        (Rule::NewExecutable, new.is_some_and(is_executable) && !old.is_some_and(is_executable)),
        (Rule::LineEndings, changes_line_endings(old_text, new_text)),
        (Rule::Rewritten, new.is_some() && is_rewritten(old_text, new_text)),
    ]
}

fn changes_line_endings(old: &str, new: &str) -> bool {
    let kinds = |text: &str| (text.contains("\r\n"), text.matches('\n').count() > text.matches("\r\n").count());
    old.contains('\n') && new.contains('\n') && kinds(old) != kinds(new)
}

fn is_rewritten(old: &str, new: &str) -> bool {
    let lines = lines_not_in(old, "").count();
    lines >= SMALLEST_REWRITE_LINES && lines_not_in(old, new).count() * 5 > lines * 4
}
