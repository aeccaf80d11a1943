//! The wire format of Gemini's `generateContent`.

use std::time::Duration;

use serde_json::{Value, json};

/// Gemini accepts this in place of a thought signature that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Conversation {
    instructions: &'static str,
    tools: Vec<Value>,
    turns: Vec<Turn>,
}

struct Turn {
    /// Missing for our own turns.
    model: Option<String>,
    parts: Vec<Value>,
}

pub struct Call {
    pub name: String,
    pub arguments: Value,
    id: Option<String>,
}

pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    model: String,
    /// Sent back untouched, since thought signatures must stay where they were.
    parts: Vec<Value>,
}

#[derive(Debug, PartialEq)]
pub enum Failure {
    /// Worth asking the same model again, after the wait if one is given.
    Passing { problem: String, wait: Option<Duration> },
    /// Only another model can help.
    Model(String),
    /// No model will answer with this key.
    Key(String),
}

impl Conversation {
    pub fn new(instructions: &'static str, tools: Vec<Value>) -> Self {
        Self { instructions, tools, turns: Vec::new() }
    }

    pub fn tell(&mut self, text: &str) {
        self.turns.push(Turn { model: None, parts: vec![json!({"text": text})] });
    }

    pub fn hear(&mut self, reply: &Reply) {
        // A turn without content is refused when it is sent back.
        if !reply.calls.is_empty() || !reply.text.is_empty() {
            self.turns.push(Turn { model: Some(reply.model.clone()), parts: reply.parts.clone() });
        }
    }

    /// All results go in one turn, in the order of their calls.
    pub fn answer_calls(&mut self, calls: &[Call], results: Vec<Result<String, String>>) {
        let part = |(call, result): (&Call, Result<String, String>)| {
            let response = result.map_or_else(|error| json!({"error": error}), |output| json!({"output": output}));
            let mut answer = json!({"name": call.name, "response": response});
            if let Some(id) = &call.id {
                answer["id"] = json!(id);
            }
            json!({"functionResponse": answer})
        };
        self.turns.push(Turn { model: None, parts: calls.iter().zip(results).map(part).collect() });
    }

    pub fn request(&self, model: &str, may_call_tools: bool) -> Value {
        let content = |turn: &Turn| match turn.model.as_deref() {
            None => json!({"role": "user", "parts": turn.parts}),
            Some(author) if author == model => json!({"role": "model", "parts": turn.parts}),
            Some(_) => json!({"role": "model", "parts": without_signatures(turn.parts.clone())}),
        };
        json!({
            "systemInstruction": {"parts": [{"text": self.instructions}]},
            "contents": self.turns.iter().map(content).collect::<Vec<_>>(),
            "tools": [{"functionDeclarations": self.tools}],
            "toolConfig": {"functionCallingConfig": {"mode": if may_call_tools { "AUTO" } else { "NONE" }}},
        })
    }
}

fn without_signatures(mut parts: Vec<Value>) -> Vec<Value> {
    for part in parts.iter_mut().filter_map(Value::as_object_mut) {
        part.remove("thoughtSignature");
    }
    if let Some(first_call) = parts.iter_mut().find(|part| part.get("functionCall").is_some()) {
        first_call["thoughtSignature"] = json!(FOREIGN_SIGNATURE);
    }
    parts
}

/// The tokens read and written, thinking included.
pub fn tokens(body: &Value) -> (u64, u64) {
    let count = |name: &str| body["usageMetadata"][name].as_u64().unwrap_or(0);
    (count("promptTokenCount"), count("candidatesTokenCount") + count("thoughtsTokenCount"))
}

pub fn read_reply(model: &str, body: &Value) -> Result<Reply, Failure> {
    let passing = |problem: &str| Failure::Passing { problem: problem.to_owned(), wait: Some(Duration::ZERO) };
    if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
        return Err(Failure::Model(format!("refused the prompt ({reason})")));
    }
    let candidate = body["candidates"].get(0).ok_or_else(|| passing("sent no reply"))?;
    match candidate["finishReason"].as_str() {
        None | Some("STOP") => {}
        Some("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL") => return Err(passing("made a malformed tool call")),
        // Half of a review could still begin with PASS.
        Some("MAX_TOKENS") => return Err(Failure::Model("was cut off in mid-reply".into())),
        Some(reason) => return Err(Failure::Model(format!("stopped its reply ({reason})"))),
    }
    let parts = candidate["content"]["parts"].as_array().cloned().unwrap_or_default();
    let call = |call: &Value| Call {
        name: call["name"].as_str().unwrap_or_default().to_owned(),
        arguments: call.get("args").cloned().unwrap_or(json!({})),
        id: call["id"].as_str().map(str::to_owned),
    };
    Ok(Reply {
        text: parts.iter().filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str()).collect(),
        calls: parts.iter().filter_map(|part| part.get("functionCall")).map(call).collect(),
        model: model.to_owned(),
        parts,
    })
}

pub fn read_error(status: u16, body: &Value) -> Failure {
    let message = body["error"]["message"].as_str().unwrap_or_default();
    let problem =
        format!("answered {status} {}", message.lines().next().unwrap_or_default()).chars().take(300).collect();
    let details = || body["error"]["details"].as_array().into_iter().flatten();
    let seconds = details().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
    let wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // A daily quota comes with a short delay too, so its name decides.
    let mut quotas = details()
        .filter_map(|detail| detail["violations"].as_array())
        .flatten()
        .filter_map(|quota| quota["quotaId"].as_str());
    let is_daily =
        quotas.any(|id| id.contains("PerDay") || id.contains("Daily")) || wait > Some(Duration::from_mins(5));
    match status {
        401 => Failure::Key(problem),
        400 | 403 if message.contains("API key") => Failure::Key(problem),
        404 => Failure::Model("does not exist or is retired".into()),
        429 if message.contains("limit: 0") => Failure::Model("has no quota on this key".into()),
        429 if is_daily => Failure::Model("has used its daily quota, which returns at midnight Pacific time".into()),
        408 | 429 | 500.. => Failure::Passing { problem, wait },
        _ => Failure::Model(problem),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daily_quota_is_told_from_a_minutes_by_its_name() {
        let limit = |id: &str| {
            let details = json!([{"violations": [{"quotaId": "InputTokensPerMinute"}, {"quotaId": id}]}, {"retryDelay": "20.5s"}]);
            read_error(429, &json!({"error": {"message": "Quota", "details": details}}))
        };
        assert!(matches!(limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), Failure::Model(_)));
        let wait = Some(Duration::from_millis(20_500));
        assert_eq!(limit("RequestsPerMinute"), Failure::Passing { problem: "answered 429 Quota".into(), wait });
    }

    #[test]
    fn thoughts_are_not_the_answer_and_a_cut_reply_is_none() {
        let reply = |reason: &str| {
            let parts = json!([{"text": "hmm", "thought": true}, {"text": "## Verdict\n"}, {"text": "PASS"}]);
            read_reply("m", &json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason}]}))
                .map(|reply| reply.text)
        };
        assert_eq!(reply("STOP"), Ok("## Verdict\nPASS".into()));
        assert!(reply("MAX_TOKENS").is_err() && reply("SAFETY").is_err());
    }
}
