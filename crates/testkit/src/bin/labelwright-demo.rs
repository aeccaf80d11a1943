//! From a label to a pull request on this machine: the real server and runner, and a fake GitHub.

use std::{env, fs, os::unix::fs::PermissionsExt, process::ExitCode};

use clap::Parser;
use labelwright_testkit::{
    actions::Execution,
    github::{APP_BOT, GitHub, MAINTAINER},
    model::{Model, Reply, Role},
    sample::POLICY_PATH,
    server::Server,
    tools, workflow,
};
use serde_json::json;
use tempfile::TempDir;

const PROJECT: [(&str, &str); 5] = [
    ("Cargo.toml", "[package]\nname = \"widget\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
    ("src/lib.rs", include_str!("../../demo/lib.rs.txt")),
    (".gitignore", "/target\n"),
    (POLICY_PATH, "[[check]]\nname = \"test\"\nrun = \"cargo test --quiet --lib\"\ntests = true\n"),
    (workflow::PATH, workflow::SHIPPED),
];
const TITLE: &str = "median is wrong for lists of even length";
const BODY: &str = "`median(&[1.0, 2.0, 3.0, 4.0])` returns 3.0. It should be 2.5.";

const FOLLOW_UP: &str = "/ai-fix A NaN in the list should give None, not a number.";

/// Takes a bug from its label to a pull request, with the real server and runner and a fake GitHub.
#[derive(Parser)]
#[command(name = "demo")]
struct Options {
    /// Ask Gemini, with the key in GEMINI_API_KEY, instead of playing a script
    #[arg(long)]
    real_model: bool,
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            eprintln!("demo: {problem}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<(), &'static str> {
    let has_sandbox = tools::has_sandbox();
    let model_variables = match options.real_model {
        false => scripted_model(),
        true if !has_sandbox => return Err("a real model never runs without bubblewrap; see docs/setup.md"),
        true => real_model()?,
    };
    println!("The server and the runner are real. GitHub is a fake on this machine, with real git behind it.");
    match options.real_model {
        true => println!("The model is real."),
        false => println!(
            "The model is scripted: it plays back fixed answers. For a real one, set GEMINI_API_KEY and add --real-model."
        ),
    }
    let stand_in = (!has_sandbox).then(sandbox_stand_in);

    step(1, "The server starts");
    let github = GitHub::start("main", &PROJECT);
    let token = github.state().issue_server_token(APP_BOT);
    let mut server = Server::new(&github.url, token, "");
    server.start();
    println!("listening on {}", server.url);

    step(2, "A maintainer opens an issue, and labels it ai:fix and ai:ready");
    let issue = github.state().open_issue(MAINTAINER, TITLE, BODY);
    println!("#{issue} {TITLE}\n{BODY}\n");
    for label in ["ai:fix", "ai:ready"] {
        let delivery = github.state().label(issue, label, MAINTAINER);
        println!("signed webhook for {label}: the server answers {}", server.deliver(&delivery));
    }
    server.settle();

    step(3, "The server runs its gates, dispatches the workflow and says so");
    let gates = "SELECT json_extract(detail, '$.gate') || ': ' || json_extract(detail, '$.reason') FROM audit WHERE action = 'gate'";
    server.query(gates).iter().for_each(|gate| println!("gate {gate}"));
    let run = github.state().runs.first().cloned().ok_or("the server started no run")?;
    println!("run: {}\n\n{}", run.title, status(&github, issue));

    step(4, "The workflow's jobs run: plan, implement, evaluate, publish");
    let run_jobs = |run| {
        let mut execution = Execution::new(&github, run, model_variables.clone());
        (execution.echo, execution.programs) = (true, stand_in.as_ref().map(|folder| folder.path().to_owned()));
        server.deliver(&execution.work().publish());
        server.settle();
    };
    run_jobs(run.id);

    step(5, "The server reads the outcome, and edits its comment");
    println!("{}", status(&github, issue));
    let pull = github.state().pulls().pop().ok_or("the run opened no pull request")?;
    let branches = pull.pull.unwrap();
    let diff = |range: &str| github.repository.git(&["diff", range, "--", ":!.harness"]);
    step(6, "The pull request");
    println!(
        "#{} {} ({} into {})\n\n{}",
        pull.number,
        pull.title,
        branches.head,
        branches.base,
        shown(&pull.body.unwrap())
    );
    step(7, "Its diff, apart from the plan and the review under .harness/");
    println!("{}", diff(&format!("{}...{}", branches.base, branches.head)));
    step(8, "Its review");
    println!("{}", status(&github, pull.number));

    step(9, "The maintainer asks for more, in a comment on the pull request");
    println!("{FOLLOW_UP}\n");
    let (before, comment) = (
        github.repository.head(&branches.head).unwrap(),
        github.state().add_comment(pull.number, Some(MAINTAINER), FOLLOW_UP),
    );
    let delivery = github.state().commented(&comment);
    server.deliver(&delivery);
    server.settle();
    let second_run = github.state().runs.get(1).map(|run| run.id).ok_or("the server started no run for the command")?;
    run_jobs(second_run);
    step(10, "The new commit on the same branch, and the server's comment");
    println!(
        "{}\n\n{}",
        diff(&format!("{before}..{}", branches.head)),
        shown(&github.state().comments_on(pull.number)[2])
    );
    Ok(())
}

fn step(number: u32, title: &str) {
    println!("\n=== {number}. {title}\n");
}

fn status(github: &GitHub, issue: u64) -> String {
    shown(&github.state().comments_on(issue).join("\n\n"))
}

/// Without the markers, which GitHub does not show.
fn shown(markdown: &str) -> String {
    markdown.lines().filter(|line| !line.starts_with("<!--")).collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn real_model() -> Result<Vec<(&'static str, String)>, &'static str> {
    env::var("GEMINI_API_KEY")
        .ok()
        .filter(|key| !key.is_empty())
        .ok_or("--real-model needs a key in GEMINI_API_KEY")?;
    let names = ["GEMINI_API_KEY", "GEMINI_MODELS", "GOOGLE_GEMINI_BASE_URL"];
    Ok(names.into_iter().filter_map(|name| Some((name, env::var(name).ok()?))).collect())
}

/// Its first edit forgets the empty list, so that the demo shows a repair round.
fn scripted_model() -> Vec<(&'static str, String)> {
    let edit = |old: &str, new: &str| ("edit_file", json!({"path": "src/lib.rs", "old_text": old, "new_text": new}));
    let finish = |summary: &str| ("finish", json!({"summary": summary}));
    let indexed = "let upper = sorted[sorted.len() / 2];";
    let empty_test = "    #[test]\n    fn an_empty_list";
    let even_test = "    #[test]\n    fn an_even_list_has_the_mean_of_two() {\n        assert_eq!(median(&[4.0, 1.0, 3.0, 2.0]), Some(2.5));\n    }\n\n";
    let first_try = vec![
        edit(
            "sorted.get(sorted.len() / 2).copied()",
            &format!("{indexed}\n    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))"),
        ),
        edit(empty_test, &format!("{even_test}{empty_test}")),
        finish("`median` now takes the midpoint of the two middle values, and has a test for an even list."),
    ];
    let repair =
        vec![edit(indexed, "let upper = *sorted.get(sorted.len() / 2)?;"), finish("An empty list still gives `None`.")];

    let model = Model::start();
    model.queue(
        Role::Planner,
        [Reply::call("read_file", json!({"path": "src/lib.rs"})), Reply::text(include_str!("../../demo/plan.md"))],
    );
    model.queue(Role::Generator, [Reply::Calls(first_try), Reply::Calls(repair)]);
    model.queue(Role::Evaluator, [Reply::text(include_str!("../../demo/review.md"))]);

    let (copy, guard) =
        ("    let mut sorted", "    if values.iter().any(|value| value.is_nan()) {\n        return None;\n    }\n");
    let nan_test = "    #[test]\n    fn a_list_with_nan_has_no_median() {\n        assert_eq!(median(&[1.0, f64::NAN, 2.0]), None);\n    }\n\n";
    let follow_up = vec![
        edit(copy, &format!("{guard}{copy}")),
        edit(empty_test, &format!("{nan_test}{empty_test}")),
        finish("A list with a NaN gives `None`."),
    ];
    model.queue(Role::Planner, [Reply::text(include_str!("../../demo/follow-up-plan.md"))]);
    model.queue(Role::Generator, [Reply::Calls(follow_up)]);
    model.queue(Role::Evaluator, [Reply::text("## Verdict\n\nPASS\n\n## Concerns\n\nNone.")]);
    let mut variables = model.variables();
    variables.retain(|(name, _)| *name != "GEMINI_MODELS");
    [variables, vec![("GEMINI_MODELS", "scripted-model".to_owned())]].concat()
}

/// The runner has no way to do without a sandbox, so the demo gives it a `bwrap` that is none.
fn sandbox_stand_in() -> TempDir {
    println!("Bubblewrap is missing or cannot run here, so this demo runs WITHOUT A SANDBOX. Only its own script may.");
    let folder = TempDir::new().unwrap();
    let program = folder.path().join("bwrap");
    fs::write(&program, include_str!("../../demo/bwrap.sh")).unwrap();
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    folder
}
