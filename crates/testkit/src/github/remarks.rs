//! Comments of all three kinds, as people write them.

use serde_json::json;

use super::{
    Delivery,
    state::{Comment, Place, State},
};

impl State {
    pub fn add_comment(&mut self, issue: u64, by: Option<&str>, body: &str) -> Comment {
        self.add(issue, by, body, Place::Conversation)
    }

    pub fn add_review(&mut self, pull: u64, by: &str, body: &str) -> Comment {
        self.add(pull, Some(by), body, Place::Review { event: "COMMENT".into() })
    }

    /// Starts a thread on the first to the last of `lines`.
    pub fn add_inline(&mut self, pull: u64, by: &str, path: &str, lines: (u64, u64), body: &str) -> Comment {
        self.add(pull, Some(by), body, Place::Inline { path: path.to_owned(), lines, reply_to: None })
    }

    pub fn add_reply(&mut self, first: u64, by: &str, body: &str) -> Comment {
        let Comment { issue, place: Place::Inline { path, lines, reply_to: None }, .. } = self.comment(first).clone()
        else {
            panic!("only a thread's first comment takes replies");
        };
        self.add(issue, Some(by), body, Place::Inline { path, lines, reply_to: Some(first) })
    }

    pub fn edit_comment(&mut self, id: u64, body: &str) {
        let now = self.tick();
        let comment = self.comment(id);
        (comment.body, comment.edited_at) = (body.to_owned(), Some(now));
    }

    /// The webhook for a new comment.
    pub fn commented(&mut self, comment: &Comment) -> Delivery {
        let (issue, json) = (&self.issues[&comment.issue], self.comment_json(comment));
        let (event, action, payload) = match comment.place {
            Place::Conversation => {
                ("issue_comment", "created", json!({"issue": self.issue_json(issue), "comment": json}))
            }
            Place::Review { .. } => {
                ("pull_request_review", "submitted", json!({"pull_request": self.pull_json(issue), "review": json}))
            }
            Place::Inline { .. } => (
                "pull_request_review_comment",
                "created",
                json!({"pull_request": self.pull_json(issue), "comment": json}),
            ),
        };
        self.delivery(event, action, comment.author.as_deref().unwrap(), payload)
    }

    pub fn comment(&mut self, id: u64) -> &mut Comment {
        self.comments.iter_mut().find(|comment| comment.id == id).unwrap()
    }

    /// The texts on the conversation tab.
    pub fn comments_on(&self, issue: u64) -> Vec<String> {
        let here =
            self.comments.iter().filter(|comment| comment.issue == issue && comment.place == Place::Conversation);
        here.map(|comment| comment.body.clone()).collect()
    }

    /// An inline comment and its replies.
    pub fn thread(&self, first: u64) -> Vec<&Comment> {
        let is_reply =
            |comment: &Comment| matches!(comment.place, Place::Inline { reply_to: Some(to), .. } if to == first);
        self.comments.iter().filter(|comment| comment.id == first || is_reply(comment)).collect()
    }

    pub(super) fn add(&mut self, issue: u64, by: Option<&str>, body: &str, place: Place) -> Comment {
        let (id, created_at) = (self.next_id(), self.tick());
        self.issue(issue).updated_at = created_at;
        let (author, body) = (by.map(str::to_owned), body.to_owned());
        self.comments.push(Comment {
            id,
            issue,
            place,
            author,
            body,
            created_at,
            edited_at: None,
            resolved: false,
            has_eyes: false,
        });
        self.comments.last().unwrap().clone()
    }
}
