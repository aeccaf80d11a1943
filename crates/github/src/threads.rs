//! Reads all that was said on an issue or a pull request.
//!
//! Through GraphQL, because REST tells neither which threads are resolved nor when a review was edited.

use jiff::Timestamp;
use labelwright_core::entities::{Account, Issue, Location, Place, Remark, Thread};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use crate::{Error, GitHub, transport::MAX_PAGES};

const PAGE: &str = "pageInfo { hasNextPage endCursor }";
const REMARK: &str = "fullDatabaseId body url publishedAt lastEditedAt isMinimized \
                      author { __typename login ... on User { databaseId } ... on Bot { databaseId } }";

#[derive(Deserialize)]
struct Holder<T> {
    list: Connection<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection<T> {
    nodes: Vec<Option<T>>,
    page_info: PageInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> Connection<T> {
    /// Adds this page to `all`, and returns the cursor of the next.
    fn drain_into(self, all: &mut Vec<T>) -> Option<String> {
        all.extend(self.nodes.into_iter().flatten());
        self.page_info.end_cursor.filter(|_| self.page_info.has_next_page)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RemarkNode {
    /// A 64-bit number, which GraphQL sends as a string.
    full_database_id: Option<String>,
    author: Option<Author>,
    body: String,
    url: String,
    published_at: Option<Timestamp>,
    last_edited_at: Option<Timestamp>,
    is_minimized: bool,
}

#[derive(Deserialize)]
struct Author {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
    #[serde(rename = "databaseId")]
    id: Option<u64>,
}

impl RemarkNode {
    /// Nothing for a draft that was never published.
    fn read(self) -> Option<Remark> {
        Some(Remark {
            id: self.full_database_id?.parse().ok()?,
            author: self
                .author
                .and_then(|Author { kind, login, id }| Some(Account { id: id?, login, kind: Some(kind) })),
            body: self.body,
            url: self.url,
            at: self.published_at?,
            edited_at: self.last_edited_at,
            hidden: self.is_minimized,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    #[serde(flatten)]
    location: Location,
    comments: Connection<RemarkNode>,
}

impl GitHub {
    /// Conversation comments, then review summaries, then inline threads, each oldest first.
    pub async fn threads(&self, repository: &str, number: u64, is_pull: bool) -> Result<Vec<Thread>, Error> {
        let alone = |place| {
            move |node: RemarkNode| Some(Thread { place, location: None, resolved: false, remarks: vec![node.read()?] })
        };
        let kind = if is_pull { "PullRequest" } else { "Issue" };
        let comments = self.nodes(repository, number, kind, "comments", REMARK).await?;
        let mut threads: Vec<_> = comments.into_iter().filter_map(alone(Place::Conversation)).collect();
        if is_pull {
            threads.extend(
                self.nodes(repository, number, kind, "reviews", REMARK)
                    .await?
                    .into_iter()
                    .filter_map(alone(Place::Review)),
            );
            let fields = format!(
                "id isResolved path startLine line originalLine comments(first: 50) {{ {PAGE} nodes {{ {REMARK} }} }}"
            );
            for node in self.nodes(repository, number, kind, "reviewThreads", &fields).await? {
                threads.push(self.whole_thread(repository, node).await?);
            }
        }
        Ok(threads)
    }

    pub async fn threads_of(&self, repository: &str, issue: &Issue) -> Result<Vec<Thread>, Error> {
        self.threads(repository, issue.number, issue.is_pull()).await
    }

    async fn nodes<T: DeserializeOwned>(
        &self,
        repository: &str,
        number: u64,
        kind: &str,
        list: &str,
        fields: &str,
    ) -> Result<Vec<T>, Error> {
        let fields =
            format!("... on {kind} {{ list: {list}(first: 100, after: $after) {{ {PAGE} nodes {{ {fields} }} }} }}");
        let (mut nodes, mut cursor) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            cursor = self
                .about::<Holder<T>>(repository, number, &fields, cursor.as_deref())
                .await?
                .list
                .drain_into(&mut nodes);
            if cursor.is_none() {
                return Ok(nodes);
            }
        }
        Err(Error::NotSent(format!("#{number} has more than {MAX_PAGES} pages of {list}")))
    }

    async fn whole_thread(&self, repository: &str, thread: ThreadNode) -> Result<Thread, Error> {
        #[derive(Deserialize)]
        struct Data {
            node: Holder<RemarkNode>,
        }
        let query = format!(
            "query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{ \
             list: comments(first: 100, after: $after) {{ {PAGE} nodes {{ {REMARK} }} }} }} }} }}"
        );
        let mut nodes = Vec::new();
        let mut cursor = thread.comments.drain_into(&mut nodes);
        while let Some(after) = cursor {
            cursor = self
                .0
                .graphql::<Data>(repository, &query, json!({"id": thread.id, "after": after}))
                .await?
                .node
                .list
                .drain_into(&mut nodes);
        }
        let remarks = nodes.into_iter().filter_map(RemarkNode::read).collect();
        Ok(Thread { place: Place::Inline, location: Some(thread.location), resolved: thread.is_resolved, remarks })
    }
}
