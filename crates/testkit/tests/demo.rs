//! The demo, with and without a sandbox.

use std::{os::unix::fs::symlink, process::Command};

use labelwright_testkit::{assert_has, assert_lacks, sample, tools};

fn command() -> Command {
    tools::binary("labelwright-demo")
}

fn demo(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_demo_shows_each_step_and_says_that_its_model_is_scripted() {
    let Some(()) = tools::sandbox() else { return };
    let (succeeded, shown) = demo(&mut command());
    assert_has!(
        shown,
        "The model is scripted",
        "check test: failed",
        "Ready for your review",
        "/ai-fix A NaN",
        "+    if values.iter().any(",
        "+    Some(upper.midpoint(",
        "## Verdict\n\nPASS"
    );
    assert_lacks!(shown, "WITHOUT A SANDBOX");
    assert!(succeeded);
}

#[test]
fn the_demo_asks_the_model_that_it_is_given_only_with_a_key() {
    let Some(()) = tools::sandbox() else { return };
    assert_has!(demo(command().arg("--real-model")).1, "needs a key in GEMINI_API_KEY");
    let model = sample::model();
    let (_, shown) = demo(command().arg("--real-model").envs(model.variables()));
    assert_has!(shown, "The model is real.");
    assert_has!(model.requests()[0].text(), "median is wrong");
}

#[test]
fn without_bubblewrap_only_the_scripted_demo_runs_and_says_so() {
    let programs = tempfile::tempdir().unwrap();
    symlink(tools::on_path("false").unwrap(), programs.path().join("bwrap")).unwrap();
    let path = format!("{}:{}", programs.path().display(), std::env::var("PATH").unwrap());
    let (succeeded, shown) = demo(command().env("PATH", &path));
    assert_has!(shown, "WITHOUT A SANDBOX", "Ready for your review");
    assert!(succeeded);

    let model = sample::model();
    let (succeeded, shown) = demo(command().env("PATH", &path).arg("--real-model").envs(model.variables()));
    assert_has!(shown, "never runs without bubblewrap");
    assert!(!succeeded && model.requests().is_empty());
}
