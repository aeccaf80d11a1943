//! Runs, jobs and artifacts.

use std::{
    io::{Cursor, Write},
    time::Instant,
};

use jiff::Timestamp;
use serde_json::json;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{Answer, id, page, text};
use crate::github::{
    http::{Call, Reply},
    state::State,
};

pub fn serve(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    let login = call.needs(if method == "GET" { "actions:read" } else { "actions:write" })?;
    match (method, path) {
        ("POST", ["workflows", "ai-dev.yml", "dispatches"]) => {
            let inputs = serde_json::from_value(call.body["inputs"].clone())
                .map_err(|_| Reply::error(422, "Invalid value for input"))?;
            let run = state
                .dispatch(&login, &text(call, "ref", 255)?, inputs)
                .map_err(|(status, message)| Reply::error(status, &message))?;
            let path = format!("/actions/runs/{run}");
            Ok(match call.body["return_run_details"] == true && state.names_dispatched_runs {
                true => Reply::json(
                    200,
                    json!({"workflow_run_id": run, "run_url": state.api(&path), "html_url": state.web(&path)}),
                ),
                false => Reply::bytes(204, Vec::new()),
            })
        }
        ("GET", ["workflows", "ai-dev.yml", "runs"]) => {
            let since = call
                .query
                .get("created")
                .map(|filter| filter.strip_prefix(">=").unwrap().parse::<Timestamp>().unwrap());
            let listed =
                state.runs.iter().rev().filter(|run| {
                    run.ci.is_none() && run.listed_from <= Instant::now() && Some(run.created_at) >= since
                });
            Ok(page(state, call, listed.take(1_000).map(|run| state.run_json(run)).collect(), Some("workflow_runs")))
        }
        ("GET", ["runs"]) => {
            let runs = state.runs.iter().rev().filter(|run| run.head_sha == call.query["head_sha"]);
            Ok(page(state, call, runs.map(|run| state.run_json(run)).collect(), Some("workflow_runs")))
        }
        ("GET", ["runs", run, "jobs"]) => {
            let run = state.run(id(run)?).clone();
            Ok(page(state, call, vec![state.job_json(&run)], Some("jobs")))
        }
        ("GET", ["jobs", job, "logs"]) => {
            state.run(id(job)?).ci.as_ref().and_then(|ci| ci.log.as_ref()).ok_or_else(|| Reply::error(410, "Gone"))?;
            Ok(Reply::bytes(302, Vec::new())
                .header("location", &format!("{}/storage/logs/{job}?signature=x", state.url)))
        }
        ("POST", ["runs", run, "cancel"]) => {
            let run = state.run(id(run)?);
            run.asked_to_cancel = run.conclusion.is_none();
            if run.asked_to_cancel {
                Ok(Reply::json(202, json!({})))
            } else {
                Err(Reply::error(409, "Cannot cancel a workflow run that is completed."))
            }
        }
        ("GET", ["runs", run]) => {
            let run = state.runs.iter().find(|known| known.id.to_string() == *run).ok_or_else(Reply::not_found)?;
            Ok(Reply::json(200, state.run_json(run)))
        }
        ("GET", ["runs", run, "artifacts"]) => {
            let (run, name) = (id(run)?, call.query.get("name"));
            let artifacts = state
                .artifacts
                .iter()
                .filter(|artifact| artifact.run == run && name.is_none_or(|name| *name == artifact.name));
            Ok(page(state, call, artifacts.map(|artifact| state.artifact_json(artifact)).collect(), Some("artifacts")))
        }
        ("GET", ["artifacts", artifact, "zip"]) => {
            match state.artifacts.iter().find(|known| known.id.to_string() == *artifact) {
                None => Err(Reply::not_found()),
                Some(artifact) if artifact.expired => Err(Reply::error(410, "Artifact has expired")),
                Some(artifact) => Ok(Reply::bytes(302, Vec::new())
                    .header("location", &format!("{}/storage/{}?signature=x", state.url, artifact.id))),
            }
        }
        _ => Err(Reply::not_found()),
    }
}

pub fn download(state: &State, artifact: u64) -> Answer {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in
        &state.artifacts.iter().find(|known| known.id == artifact).ok_or_else(Reply::not_found)?.files
    {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    Ok(Reply::bytes(200, zip.finish().unwrap().into_inner()))
}
