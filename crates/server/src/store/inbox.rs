//! Deliveries, kept as they came.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{Job, Kind, Store, jobs};

pub struct Delivery<'a> {
    pub guid: &'a str,
    pub event: &'a str,
    pub payload: &'a str,
}

impl Store {
    /// Returns once the delivery is on disk, with whether it was new.
    pub async fn receive(&self, delivery: &Delivery<'_>, now: i64) -> Result<bool> {
        let digest = hex::encode(Sha256::digest(delivery.payload));
        let mut transaction = self.pool.begin().await?;
        let insert = sqlx::query(
            "INSERT INTO delivery (digest, guid, event, payload, received_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (digest) DO NOTHING",
        );
        let insert = insert.bind(&digest).bind(delivery.guid).bind(delivery.event).bind(delivery.payload).bind(now);
        let is_new = insert.execute(&mut *transaction).await?.rows_affected() == 1;
        if is_new {
            jobs::wake(&mut transaction, Kind::Delivery, &digest, now).await?;
        }
        self.commit(transaction).await?;
        Ok(is_new)
    }

    /// The event's name and its payload.
    pub async fn delivery(&self, job: &Job) -> Result<(String, String)> {
        let query = sqlx::query_as("SELECT event, payload FROM delivery WHERE digest = $1");
        Ok(query.bind(&job.subject).fetch_one(&self.pool).await?)
    }
}
