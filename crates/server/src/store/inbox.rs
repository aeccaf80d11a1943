//! Deliveries, kept as they came. Those that arrive together share one commit, and so one wait for the disk.

use std::sync::Mutex;

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::{Job, Keep, Kind, Store, jobs};

pub struct Delivery<'a> {
    pub guid: &'a str,
    pub event: &'a str,
    pub payload: &'a str,
}

struct Row {
    digest: String,
    guid: String,
    event: String,
    payload: String,
    received_at: i64,
}

/// A row, and who waits to hear whether it was new.
type Arrival = (Row, oneshot::Sender<Result<bool>>);

/// Holds a list while a task is writing, and nothing while none is.
#[derive(Default)]
pub(super) struct Arrivals(Mutex<Option<Vec<Arrival>>>);

impl Arrivals {
    /// Returns whether a writer must be started.
    fn add(&self, arrival: Arrival) -> bool {
        let mut waiting = self.0.lock().expect("no holder panics");
        let is_first = waiting.is_none();
        waiting.get_or_insert_default().push(arrival);
        is_first
    }

    /// After `None`, the writer must stop.
    fn take(&self) -> Option<Vec<Arrival>> {
        let mut waiting = self.0.lock().expect("no holder panics");
        let batch = waiting.take().filter(|batch| !batch.is_empty())?;
        *waiting = Some(Vec::new());
        Some(batch)
    }
}

impl Store {
    /// Returns once the delivery is on disk, with whether it was new.
    pub async fn receive(&self, Delivery { guid, event, payload }: &Delivery<'_>, now: i64) -> Result<bool> {
        let digest = hex::encode(Sha256::digest(payload));
        let row = Row {
            digest,
            guid: guid.to_string(),
            event: event.to_string(),
            payload: payload.to_string(),
            received_at: now,
        };
        let (answer, answered) = oneshot::channel();
        if self.arrivals.add((row, answer)) {
            tokio::spawn(self.clone().write_arrivals());
        }
        answered.await?
    }

    /// The event's name and its payload.
    pub async fn delivery(&self, job: &Job) -> Result<(String, String)> {
        let query = sqlx::query_as("SELECT event, payload FROM delivery WHERE digest = $1");
        Ok(query.bind(&job.subject).fetch_one(&self.pool).await?)
    }

    async fn write_arrivals(self) {
        while let Some(batch) = self.arrivals.take() {
            let (rows, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let written = self.insert_all(&rows).await;
            for (index, answer) in answers.into_iter().enumerate() {
                // A sender that hung up needs no answer.
                let _ = answer.send(written.as_ref().map(|is_new| is_new[index]).map_err(|error| anyhow!("{error:#}")));
            }
        }
    }

    async fn insert_all(&self, rows: &[Row]) -> Result<Vec<bool>> {
        let (mut transaction, mut were_new) = (self.begin(Keep::OnDisk).await?, Vec::new());
        for row in rows {
            let insert = sqlx::query(
                "INSERT INTO delivery (digest, guid, event, payload, received_at) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (digest) DO NOTHING",
            );
            let insert =
                insert.bind(&row.digest).bind(&row.guid).bind(&row.event).bind(&row.payload).bind(row.received_at);
            let is_new = insert.execute(&mut *transaction).await?.rows_affected() == 1;
            if is_new {
                jobs::wake(&mut transaction, Kind::Delivery, &row.digest, row.received_at).await?;
            }
            were_new.push(is_new);
        }
        self.commit(transaction, &[Kind::Delivery]).await.map(|()| were_new)
    }
}
