use proptest::prelude::*;

use super::{Rule::*, *};
use crate::samples::seeded;

fn file(path: &str, content: impl AsRef<[u8]>) -> Option<Version> {
    Some(Version { path: path.into(), mode: Mode::File, content: Some(content.as_ref().into()) })
}

fn with_mode(mode: Mode, path: &str, content: &str) -> Option<Version> {
    file(path, content).map(|version| Version { mode, ..version })
}

fn broken(adjust: impl FnOnce(&mut Guards<'_>), old: Option<Version>, new: Option<Version>) -> Vec<Rule> {
    let mut protected = Protected::new(Some(7), &["tools/agent.sh".into(), "migrations/".into()]);
    protected.follow_link("CLAUDE.md", b"docs/rules.md");
    protected.follow_link(".env", b".env.example");
    protected.follow_link("latest", b"docs/guide.md");
    let redactor = Redactor::new(["made-up-secret"]);
    let checks = vec!["sh ./ci/check.sh && pytest tests/test_a.py"];
    let mut guards =
        Guards { protected, redactor: &redactor, task: TaskType::Feature, planned: None, areas: None, checks };
    adjust(&mut guards);
    guards.judge(&Change { old, new }).into_iter().map(|violation| violation.rule).collect()
}

fn edited(path: &str, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Vec<Rule> {
    broken(|_| {}, file(path, old), file(path, new))
}

fn added(new: Option<Version>) -> Vec<Rule> {
    broken(|_| {}, None, new)
}

#[test]
fn protected_paths_are_refused_at_any_depth_in_any_case_and_under_any_change() {
    let paths = ".github/workflows/ci.yml .GitHub/labelwright.toml .github .env app/.env.local .envrc .env.example/x certs/a.PEM \
                 a.key a.p12 config/secrets.yml secrets.yaml web/.npmrc .husky/pre-commit .githooks/x AGENTS.md pkg/claude.md \
                 .gemini/settings.json .mcp.json tools/agent.sh .harness .harness/7 .harness/8/plan.md .harness/70/plan.md \
                 .harness/knowledge/corrections.md .harness/7/.env .github/.env.example Migrations/1.sql docs/rules.md";
    for path in paths.split_whitespace() {
        for (old, new) in [(None, file(path, "")), (file(path, ""), None), (file(path, ""), file("moved", ""))] {
            assert_eq!(broken(|_| {}, old, new), [ProtectedPath], "{path}");
        }
    }
    let ordinary = ".env.example app/.env.local.sample src/env.rs src/keys.rs src/hooks/use.ts docs/agents.txt docs/guide.md \
                    docs/rules.md.bak .gitignore .harness/7/plan.md 문서/안내.md";
    ordinary.split_whitespace().for_each(|path| assert_eq!(edited(path, "a", "b"), [], "{path}"));
}

#[test]
fn a_link_may_lead_only_to_an_ordinary_place_in_the_tree() {
    for (target, expected) in [
        ("../b/file", &[][..]),
        ("/etc", &[LinkOutOfTree]),
        ("../../up", &[LinkOutOfTree]),
        ("other-link/..", &[LinkOutOfTree]),
        ("../.github/workflows", &[ProtectedPath]),
    ] {
        assert_eq!(added(with_mode(Mode::Link, "a/link", target)), expected, "{target}");
    }
}

#[test]
fn submodules_binaries_executables_and_sizes_are_told_apart() {
    assert_eq!(broken(|_| {}, with_mode(Mode::Submodule, "vendor", ""), None), [Submodule]);
    assert_eq!(edited(".gitmodules", "a", "b"), [Submodule]);
    assert_eq!((added(file("a.png", b"\x89PNG\0")), edited("a.png", b"\0a", b"\0\xff")), (vec![NewBinary], vec![]));
    assert_eq!(added(with_mode(Mode::Executable, "run", "")), [NewExecutable]);
    assert_eq!(added(file("big", "").map(|version| Version { content: None, ..version })), [TooLarge]);
    assert!(
        size(MAX_FILES, MAX_PATCH_BYTES).is_none()
            && size(MAX_FILES + 1, 1).is_some()
            && size(1, MAX_PATCH_BYTES + 1).is_some()
    );
}

#[test]
fn b16_known_values_and_token_shapes_are_refused_unless_they_were_there_before() {
    let token = format!("ghs_1_{}", "eyJh.bG-ci_O".repeat(44));
    for secret in [
        &token,
        "made-up-secret",
        &format!("AKIA{}", "A2".repeat(8)),
        &format!("-----BEGIN RSA {}-----", "PRIVATE KEY"),
    ] {
        assert_eq!(edited("a.py", "", format!("key = '{secret}'")), [Secret], "{secret}");
        assert_eq!(edited("a.py", format!("key = '{secret}'"), format!("fake_key = '{secret}'")), []);
    }
    assert_eq!(added(file("a.bin", format!("\0{token}"))), [NewBinary, Secret]);
}

#[test]
fn garbled_text_is_refused_and_a_file_that_never_was_utf8_is_left_alone() {
    let garbled: [&[u8]; 7] = [
        b"# \xc7\xd1\xb1\xdb",
        "# \u{fffd}글".as_bytes(),
        "# í•œê¸€".as_bytes(),
        br"# \ud55c\uae00",
        b"# &#54620;&#44544;",
        br"# \xed\x95\x9c",
        b"# ??",
    ];
    garbled.iter().for_each(|new| assert_eq!(edited("a.py", "# 한글", new), [DamagedText], "{new:?}"));
    assert_eq!(added(file("a.txt", b"caf\xe9")), [DamagedText]);
    assert_eq!(edited("a.py", "# 한글", "# English, café, a ?? b"), []);
    assert_eq!(edited("a.py", "# 한글", "# 한글\nfirst = '\\uac00'"), []);
    assert_eq!(edited("euc-kr.txt", b"\xc7\xd1", b"\xc7\xd1\xb1\xdb"), []);
}

#[test]
fn a_rewrite_and_new_line_endings_are_flagged() {
    let lines: String = (0..30).map(|line| format!("line {line}\n")).collect();
    assert_eq!(edited("a.c", &lines, lines.replace("line", "  line")), [Rewritten]);
    assert_eq!(edited("a.c", &lines, lines.replace('\n', "\r\n")), [LineEndings]);
    assert_eq!(edited("a.c", lines.replace('\n', "\r\n"), lines.replace('\n', "\r\n") + "more\n"), [LineEndings]);
    assert_eq!(edited("a.c", &lines, lines.replace("line 1", "row 1")), []);
}

#[test]
fn files_outside_the_plan_or_the_areas_are_flagged() {
    let judged = |old: &str, new: &str| {
        let narrow = |guards: &mut Guards<'_>| {
            guards.planned = Some(Patterns::new(["./web/[id]/page.tsx", "core/", "lib/old.rs"]));
            guards.areas = Some(Patterns::new(["core/**", "web"]));
        };
        broken(narrow, file(old, "a"), file(new, "b"))
    };
    assert_eq!([judged("core/a/b.rs", "core/a/b.rs"), judged("web/[id]/page.tsx", "web/[id]/page.tsx")], [[]; 2]);
    assert_eq!(judged("web/other.tsx", "web/other.tsx"), [OutsidePlan]);
    assert_eq!(judged("lib/old.rs", "web/new.rs"), [OutsideArea]);
}

const RUST: &str = "fn add() { assert!(true); }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(1, 1);\n    }\n}\n";

#[test]
fn deleted_skipped_and_emptied_tests_are_flagged_also_inside_source_files() {
    let (python, script) = ("def test_a():\n    assert f()\n", "it('adds', () => {\n  expect(a).toBe(1)\n})\n");
    for (path, old, from, to, expected) in [
        ("src/lib.rs", RUST, "#[test]", "", &[TestDeleted][..]),
        ("src/lib.rs", RUST, "#[test]", "#[test]\n#[ignore]", &[TestSkipped]),
        ("src/lib.rs", RUST, "assert_eq", "// assert_eq", &[TestEmptied]),
        ("src/lib.rs", RUST, "assert!(true);", "list.skip(1);", &[]),
        ("tests/test_a.py", python, "def", "@pytest.mark.xfail\ndef", &[TestSkipped]),
        ("tests/test_a.py", python, "assert f()", "pass", &[TestEmptied]),
        ("tests/test_a.py", python, "f()\n", "f()\ndef test_b():\n    assert g()\n", &[]),
        ("src/a.test.ts", script, "it(", "it.only(", &[TestSkipped]),
    ] {
        assert_eq!(edited(path, old, old.replace(from, to)), expected, "{to}");
    }
    assert_eq!(broken(|_| {}, file("a_test.go", "x"), None), [TestDeleted]);
    assert_eq!(broken(|_| {}, file("tests/test_x.py", python), file("tests/test_y.py", python)), []);
}

#[test]
fn a_docs_or_test_task_leaves_source_alone() {
    let judged = |task, path, from, to| {
        broken(|guards| guards.task = task, file(path, RUST), file(path, RUST.replacen(from, to, 1)))
    };
    assert_eq!(judged(TaskType::Docs, "src/lib.rs", "fn add", "/// Adds.\nfn add"), []);
    assert_eq!(judged(TaskType::Docs, "docs/guide.md", "fn add", "fn sum"), []);
    assert_eq!(judged(TaskType::Test, "src/lib.rs", "(1, 1)", "(2, 2)"), []);
    for task in [TaskType::Docs, TaskType::Test] {
        assert_eq!(judged(task, "src/lib.rs", "fn add", "fn sum"), [SourceChanged]);
    }
}

#[test]
fn manifests_are_read_for_what_changed_in_them() {
    let package = r#"{"version": "1", "description": "a", "scripts": {"test": "jest"}, "dependencies": {"a": "2"}}"#;
    for (from, to, expected) in [
        (r#""description": "a""#, r#""description": "b""#, &[][..]),
        ("\"1\"", "\"3\"", &[VersionBump]),
        ("\"2\"", "\"3\"", &[Dependencies]),
        ("jest", "true", &[CheckChanged]),
        ("\"test\"", "\"postinstall\": \"x\", \"test\"", &[InstallScript, CheckChanged]),
    ] {
        assert_eq!(edited("web/package.json", package, package.replace(from, to)), expected, "{to}");
    }
    assert_eq!(
        edited("Cargo.toml", "[package]\nversion = '1'", "[package]\nversion = '2'\n[dependencies]\na = '1'"),
        [VersionBump, Dependencies]
    );
    assert_eq!(edited("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k none'"), [CheckChanged]);
    assert_eq!(
        [edited("uv.lock", "a", "b"), added(file("build.rs", "")), edited("ci/check.sh", "a", "b")],
        [[Dependencies], [InstallScript], [CheckChanged]]
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_file_that_is_only_moved_breaks_no_rule(content in prop_oneof![any::<Vec<u8>>(), r"(한|\u{fffd}|\r\n|\n|made-up-secret|#\[cfg\(test\)\]|mod a \{){0,12}".prop_map(String::into_bytes)]) {
        prop_assert_eq!(broken(|_| {}, file("a.rs", &content), file("b.rs", &content)), []);
    }
}
