//! A scripted model behind Gemini's `generateContent`. It refuses what the real service is known to refuse.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::{Value, json};

pub const KEY: &str = "made-up-model-key";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Planner,
    Generator,
    Evaluator,
}

#[derive(Clone)]
pub enum Reply {
    Text(String),
    /// Tool names with their arguments.
    Calls(Vec<(&'static str, Value)>),
    Error(u16, Value),
    Silence,
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn call(name: &'static str, arguments: Value) -> Self {
        Self::Calls(vec![(name, arguments)])
    }

    /// Runs a shell command and finishes in the same turn.
    pub fn shell_and_finish(command: &str) -> Self {
        Self::Calls(vec![("shell", json!({"command": command})), ("finish", json!({"summary": "Done."}))])
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::Error(status, json!({"error": {"code": status, "message": message}}))
    }

    /// `period` is `Day` or `Minute`. Both come with a short delay.
    pub fn quota(period: &str) -> Self {
        let quota =
            json!({"quotaId": format!("GenerateRequestsPer{period}PerProjectPerModel-FreeTier"), "quotaValue": "20"});
        let details = json!([
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"},
        ]);
        let message = "You exceeded your current quota.";
        Self::Error(
            429,
            json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}),
        )
    }
}

#[derive(Clone)]
pub struct Request {
    pub model: String,
    pub role: Role,
    pub body: Value,
}

impl Request {
    /// All text and tool results in the conversation.
    pub fn text(&self) -> String {
        let parts =
            self.body["contents"].as_array().unwrap().iter().flat_map(|content| content["parts"].as_array().unwrap());
        let results = |part: &Value| {
            part["functionResponse"]["response"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(_, text)| text.clone())
                .collect::<Vec<_>>()
        };
        let texts = parts.flat_map(|part| [vec![part["text"].clone()], results(part)].concat());
        texts.filter_map(|text| text.as_str().map(str::to_owned)).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Default)]
struct Script {
    queued: HashMap<Role, VecDeque<Reply>>,
    standing: HashMap<Role, Reply>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Self {
        let (listener, url) = crate::listen();
        let model = Self { url, script: Arc::default() };
        crate::serve(listener, Router::new().route("/v1beta/models/{call}", post(generate)).with_state(model.clone()));
        model
    }

    /// The role's next replies, in order.
    pub fn queue(&self, role: Role, replies: impl IntoIterator<Item = Reply>) {
        self.script().queued.entry(role).or_default().extend(replies);
    }

    /// The role's reply whenever its queue is empty.
    pub fn always(&self, role: Role, reply: Reply) {
        self.script().standing.insert(role, reply);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }

    pub fn requests_of(&self, role: Role) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.role == role).collect()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    fn reply_to(&self, model: &str, headers: &HeaderMap, body: Value) -> Reply {
        if headers.get("x-goog-api-key").is_none_or(|key| key != KEY) {
            return Reply::error(400, "API key not valid. Please pass a valid API key.");
        }
        if let Some(problem) = refusal(model, &body) {
            return Reply::error(400, problem);
        }
        let instructions = body["systemInstruction"]["parts"][0]["text"].as_str().unwrap().to_owned();
        let is_addressed =
            |role: &Role| instructions.starts_with(&format!("You are the {}", format!("{role:?}").to_lowercase()));
        let role = [Role::Planner, Role::Generator, Role::Evaluator].into_iter().find(is_addressed).unwrap();
        let mut script = self.script();
        script.requests.push(Request { model: model.to_owned(), role, body });
        let reply = script.queued.entry(role).or_default().pop_front().or_else(|| script.standing.get(&role).cloned());
        reply.unwrap_or_else(|| Reply::error(400, "the script has no further reply"))
    }
}

async fn generate(
    State(scripted): State<Model>,
    Path(call): Path<String>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let model = call.strip_suffix(":generateContent").unwrap();
    let prompt_tokens = body.to_string().len() / 4;
    let parts = match scripted.reply_to(model, &headers, body) {
        Reply::Error(status, body) => return (StatusCode::from_u16(status).unwrap(), Json(body)),
        Reply::Silence => std::future::pending().await,
        Reply::Text(text) => json!([{"text": text}]),
        Reply::Calls(calls) => {
            let mut parts: Value =
                calls.into_iter().map(|(name, args)| json!({"functionCall": {"name": name, "args": args}})).collect();
            // Of parallel calls, only the first is signed.
            parts[0]["thoughtSignature"] = json!(signature(model));
            parts
        }
    };
    let usage = json!({"promptTokenCount": prompt_tokens, "candidatesTokenCount": parts.to_string().len() / 4});
    let candidate = json!({"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0});
    (StatusCode::OK, Json(json!({"candidates": [candidate], "usageMetadata": usage, "modelVersion": model})))
}

fn signature(model: &str) -> String {
    hex::encode(model)
}

fn refusal(model: &str, body: &Value) -> Option<&'static str> {
    let contents = body["contents"].as_array()?;
    let parts = |content: &Value, kind: &str| -> Vec<Value> {
        content["parts"].as_array().into_iter().flatten().filter(|part| part.get(kind).is_some()).cloned().collect()
    };
    if contents.iter().any(|content| content["parts"].as_array().is_none_or(Vec::is_empty)) {
        return Some("contents.parts must not be empty.");
    }
    contents.iter().enumerate().find_map(|(index, content)| {
        let calls = parts(content, "functionCall");
        let signed = calls.first()?["thoughtSignature"].as_str();
        let names =
            |parts: &[Value], kind: &str| parts.iter().map(|part| part[kind]["name"].clone()).collect::<Vec<_>>();
        let responses = contents.get(index + 1).map(|next| parts(next, "functionResponse")).unwrap_or_default();
        if signed != Some(&signature(model)) && signed != Some("skip_thought_signature_validator") {
            Some("Function call is missing a valid thought_signature in functionCall parts.")
        } else {
            (names(&calls, "functionCall") != names(&responses, "functionResponse"))
                .then_some("The function response parts must match the function call parts of the function call turn.")
        }
    })
}
