//! Rules on package manifests and lockfiles.

use std::sync::LazyLock;

use serde_json::Value;

use super::{Change, Patterns, Rule, paths::file_name};

/// Any change to one of these is taken as a change of dependencies.
static DEPENDENCY_FILES: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new([
        "**/{Cargo,yarn,bun,uv,poetry,Pipfile,Gemfile,composer}.lock",
        "**/{package-lock.json,npm-shrinkwrap.json,pnpm-lock.yaml,pnpm-workspace.yaml,bun.lockb}",
        "**/{requirements*.txt,Pipfile,Gemfile,go.mod,go.sum,pom.xml,build.gradle*,libs.versions.toml}",
    ])
});

/// For each kind of manifest and each rule, the space-separated places in it that the rule watches.
const WATCHED: [(&str, Rule, &str); 12] = [
    ("package.json", Rule::VersionBump, "/version"),
    (
        "package.json",
        Rule::InstallScript,
        "/scripts/preinstall /scripts/install /scripts/postinstall /scripts/prepare /scripts/prepublish",
    ),
    (
        "package.json",
        Rule::Dependencies,
        "/dependencies /devDependencies /optionalDependencies /peerDependencies /overrides /resolutions /pnpm /packageManager",
    ),
    ("package.json", Rule::CheckChanged, "/scripts /jest /eslintConfig /workspaces"),
    ("Cargo.toml", Rule::VersionBump, "/package/version /workspace/package/version"),
    ("Cargo.toml", Rule::InstallScript, "/package/build"),
    (
        "Cargo.toml",
        Rule::Dependencies,
        "/dependencies /dev-dependencies /build-dependencies /target /patch /workspace/dependencies",
    ),
    (
        "Cargo.toml",
        Rule::CheckChanged,
        "/lints /workspace/lints /workspace/members /workspace/default-members /lib /test /package/autotests",
    ),
    ("pyproject.toml", Rule::VersionBump, "/project/version /tool/poetry/version"),
    ("pyproject.toml", Rule::InstallScript, "/build-system"),
    (
        "pyproject.toml",
        Rule::Dependencies,
        "/project/dependencies /project/optional-dependencies /dependency-groups /tool/poetry/dependencies /tool/poetry/group /tool/uv",
    ),
    ("pyproject.toml", Rule::CheckChanged, "/tool/pytest /tool/ruff /tool/mypy /tool/tox /tool/coverage"),
];

pub fn judge(change: &Change, has_checks: bool) -> Vec<(Rule, bool)> {
    let (name, is_new) = (file_name(change.path()), change.old.is_none());
    let mut rules = vec![
        (Rule::Dependencies, DEPENDENCY_FILES.covers(change.path())),
        (Rule::VersionBump, !is_new && name == "VERSION"),
        (
            Rule::InstallScript,
            change.new.is_some() && (name == "setup.py" || (name == "build.rs" && !change.path().contains("src/"))),
        ),
    ];
    let watched: Vec<_> = WATCHED.iter().filter(|(manifest, ..)| *manifest == name).collect();
    if !watched.is_empty() {
        let (old, new) = change.texts();
        let [old, new] = [old, new].map(|text| parse(name, text));
        // A new package has no version to bump and no check to weaken.
        let applies = |rule| {
            !(is_new && matches!(rule, Rule::VersionBump | Rule::CheckChanged))
                && (has_checks || rule != Rule::CheckChanged)
        };
        let differs = |places: &str| places.split(' ').any(|place| old.pointer(place) != new.pointer(place));
        rules.extend(watched.into_iter().map(|(_, rule, places)| (*rule, applies(*rule) && differs(places))));
    }
    rules
}

/// One that cannot be read counts as empty, so all that it held is seen to change.
fn parse(name: &str, text: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    if name.ends_with(".json") {
        serde_json::from_str(text).unwrap_or_default()
    } else {
        toml::from_str(text).unwrap_or_default()
    }
}
