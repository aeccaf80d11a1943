//! The native engine's tools. Each acts through the sandbox, so no path or link can lead out of it.

use std::time::Duration;

use labelwright_core::policy::Role;
use serde::Deserialize;
use serde_json::{Value, json};

use super::gemini::Call;
use crate::{
    sandbox::{Finished, Program, Rights},
    stages::Bench,
    workspace::Workspace,
};

const FILE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_FILE_BYTES: usize = 8 << 20;
const READ_BYTES: usize = 48 << 10;

#[derive(Deserialize)]
#[serde(tag = "name", content = "args", rename_all = "snake_case")]
enum Tool {
    ReadFile { path: String, start_line: Option<f64> },
    Search { pattern: String, path: Option<String> },
    ListFiles { path: Option<String> },
    EditFile { path: String, old_text: String, new_text: String },
    WriteFile { path: String, content: String },
    Shell { command: String },
    Finish { summary: String },
}

pub fn declarations(role: Role) -> Vec<Value> {
    let declare = |name: &str, description: &str, required: &[&str], optional: &[(&str, &str)]| {
        let parameters = required.iter().map(|name| (*name, "string")).chain(optional.iter().copied());
        let properties: Value = parameters.map(|(name, kind)| (name, json!({"type": kind}))).collect();
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        json!({"name": name, "description": description, "parameters": parameters})
    };
    let folder = [("path", "string")];
    let mut tools = vec![
        declare(
            "read_file",
            "Reads a text file, by its path from the repository's root.",
            &["path"],
            &[("start_line", "integer")],
        ),
        declare(
            "search",
            "Finds lines that match an extended regular expression, optionally under a path.",
            &["pattern"],
            &folder,
        ),
        declare("list_files", "Lists all files, or those under a path or matching a glob.", &[], &folder),
    ];
    if role.may_write() {
        tools.extend([
            declare(
                "edit_file",
                "Replaces old_text, which must occur exactly once in the file.",
                &["path", "old_text", "new_text"],
                &[],
            ),
            declare("write_file", "Creates a file, or replaces all of it.", &["path", "content"], &[]),
            declare("shell", "Runs a bash command at the repository's root, with no network.", &["command"], &[]),
            declare("finish", "Ends your work, if the other calls of this turn succeed.", &["summary"], &[]),
        ]);
    }
    tools
}

pub fn can_change_files(call: &Call) -> bool {
    matches!(call.name.as_str(), "edit_file" | "write_file" | "shell")
}

/// One short line for the log.
pub fn describe(call: &Call) -> String {
    let subject =
        ["pattern", "command", "path"].iter().find_map(|key| call.arguments[key].as_str()).unwrap_or_default();
    format!("{} {}", call.name, subject.lines().next().unwrap_or_default()).chars().take(120).collect()
}

pub enum Done {
    Output(String),
    Finished(String),
}

/// A call that went wrong, in words that let the model recover.
type Mistake = String;

pub struct Tools<'a> {
    pub bench: &'a Bench,
    pub role: Role,
    pub workspace: &'a Workspace<'a>,
}

impl Tools<'_> {
    pub async fn run(&self, call: &Call) -> Result<Done, Mistake> {
        if !declarations(self.role).iter().any(|tool| tool["name"] == call.name) {
            return Err(format!("The {} has no tool named {:?}.", self.role, call.name));
        }
        let tool = serde_json::from_value(json!({"name": call.name, "args": call.arguments}));
        let output = match tool.map_err(|error| format!("The arguments are wrong: {error}."))? {
            Tool::Finish { summary } => return Ok(Done::Finished(summary)),
            Tool::ReadFile { path, start_line } => {
                self.read(&path).await.map(|text| page(&text, start_line.unwrap_or(1.0) as usize))
            }
            Tool::Search { pattern, path } => {
                self.ask_git(&["grep", "-n", "-I", "-E", "--untracked", "-e", &pattern], path.as_deref()).await
            }
            Tool::ListFiles { path } => {
                self.ask_git(&["ls-files", "--cached", "--others", "--exclude-standard"], path.as_deref()).await
            }
            Tool::EditFile { path, old_text, new_text } => self.edit(&path, &old_text, &new_text).await,
            Tool::WriteFile { path, content } => {
                let old = self.read(&path).await.unwrap_or_default();
                self.write(&path, &with_line_ends_of(&old, &content)).await
            }
            Tool::Shell { command } => self.shell(&command).await,
        };
        output.map(Done::Output)
    }

    async fn read(&self, path: &str) -> Result<String, Mistake> {
        let limit = (MAX_FILE_BYTES + 1).to_string();
        let arguments = ["head", "-c", &limit, "--", path];
        let finished = self
            .start(Program { output_bytes: MAX_FILE_BYTES, ..Program::new(&arguments, Rights::Read, FILE_TIMEOUT) })
            .await?;
        let bytes = succeeded(finished)?.stdout.whole().ok_or("The file is above 8 MiB; search it instead.")?;
        String::from_utf8(bytes).map_err(|_| "The file is not UTF-8 text, so this tool cannot handle it.".to_owned())
    }

    async fn write(&self, path: &str, content: &str) -> Result<String, Mistake> {
        const WRITE: &str =
            r#"mkdir -p -- "$(dirname -- "$0")" && cat > "$0" && { git check-ignore -- "$0" 2> /dev/null || true; }"#;
        let arguments = ["bash", "-c", WRITE, path];
        let program = Program { input: content.as_bytes(), ..Program::new(&arguments, Rights::Write, FILE_TIMEOUT) };
        match succeeded(self.start(program).await?)?.output().is_empty() {
            true => Ok("Done.".to_owned()),
            false => Err("The file is written, but git ignores it, so the patch will not have it. If it belongs there, use another path or change .gitignore.".to_owned()),
        }
    }

    async fn edit(&self, path: &str, old_text: &str, new_text: &str) -> Result<String, Mistake> {
        self.write(path, &replace_once(&self.read(path).await?, old_text, new_text)?).await
    }

    async fn ask_git(&self, action: &[&str], path: Option<&str>) -> Result<String, Mistake> {
        let path = path.filter(|path| !path.is_empty()).unwrap_or(".");
        let arguments = [&["git", "-c", "core.quotePath=false"], action, &["--", path]].concat();
        match self.start(Program::new(&arguments, Rights::Read, FILE_TIMEOUT)).await? {
            finished if matches!(finished.code, Some(0 | 1)) && finished.output().is_empty() => {
                Ok("Nothing found.".to_owned())
            }
            finished => succeeded(finished).map(|finished| finished.output()),
        }
    }

    async fn shell(&self, command: &str) -> Result<String, Mistake> {
        let (script, timeout) = (format!("exec 2>&1; {command}"), self.bench.policy.limits.command_timeout);
        succeeded(self.start(Program::new(&["bash", "-c", &script], Rights::Write, timeout)).await?)
            .map(|finished| finished.output())
    }

    /// An argument that is too long or holds a NUL stops a program from starting, and is the model's to mend.
    async fn start(&self, program: Program<'_>) -> Result<Finished, Mistake> {
        self.bench.sandbox.run(self.workspace, program).await.map_err(|error| format!("It could not start: {error}."))
    }
}

fn succeeded(finished: Finished) -> Result<Finished, Mistake> {
    match finished.succeeded() {
        true => Ok(finished),
        false => Err(format!("It {}.\n{}", finished.ending(), finished.output())),
    }
}

/// As much of the file from `start_line` on as fits in one answer.
fn page(text: &str, start_line: usize) -> String {
    let skipped = start_line.saturating_sub(1);
    let rest = &text[text.split_inclusive('\n').take(skipped).map(str::len).sum()..];
    if rest.len() <= READ_BYTES {
        return rest.to_owned();
    }
    let shown = &rest[..rest.floor_char_boundary(READ_BYTES)];
    let shown = shown.rsplit_once('\n').map_or(shown, |(whole_lines, _)| whole_lines);
    format!("{shown}\n[cut; read on with start_line {}]", skipped + shown.split('\n').count() + 1)
}

fn replace_once(file: &str, old_text: &str, new_text: &str) -> Result<String, Mistake> {
    let old_text = with_line_ends_of(file, old_text);
    match file.matches(&old_text).count() {
        _ if old_text.is_empty() => Err("old_text is empty. To replace the whole file, use write_file.".to_owned()),
        0 => Err("old_text is not in the file. Read the file, and copy the text exactly.".to_owned()),
        1 => Ok(file.replacen(&old_text, &with_line_ends_of(file, new_text), 1)),
        count => Err(format!("old_text occurs {count} times. Add lines around it until it occurs once.")),
    }
}

/// Models write `\n` even into a file whose lines all end in `\r\n`.
fn with_line_ends_of(file: &str, text: &str) -> String {
    match file.contains("\r\n") && file.matches("\r\n").count() == file.matches('\n').count() {
        true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_files_line_ends_and_byte_order_mark() {
        assert_eq!(
            replace_once("\u{feff}가\r\nb\r\nc\r\n", "가\nb", "나\nb\nx").unwrap(),
            "\u{feff}나\r\nb\r\nx\r\nc\r\n"
        );
    }

    #[test]
    fn an_edit_must_name_one_place() {
        for (old_text, mistake) in [("a", "occurs 2 times"), ("z", "not in the file"), ("", "is empty")] {
            assert!(replace_once("a b a", old_text, "x").unwrap_err().contains(mistake));
        }
    }

    #[test]
    fn the_pages_of_a_long_file_join_up() {
        let text: String = (1..=9_000).map(|line| format!("줄 {line}\n")).collect();
        let first = page(&text, 1);
        let (shown, note) = first.rsplit_once('\n').unwrap();
        let next = note.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap();
        assert_eq!(format!("{shown}\n{}", page(&text, next)), text);
    }
}
