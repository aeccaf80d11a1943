//! Reads bodies that nobody has vouched for yet, within a deadline and a shared amount of memory.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;

pub const UPLOAD_DEADLINE: Duration = Duration::from_secs(10);
const MAX_BODY_BYTES: usize = 25 << 20;

const BUDGET_BYTES: usize = 48 << 20;
/// The end of the budget is kept for bodies of a usual size, so that large uploads cannot crowd them out.
const KEPT_FOR_USUAL_BODIES: usize = 16 << 20;
const USUAL_BODY_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub enum UploadError {
    TooLarge,
    Stalled,
    Busy,
}

#[derive(Default)]
pub struct Budget {
    used: AtomicUsize,
}

/// Gives its bytes back to the budget when dropped.
pub struct Upload<'a> {
    budget: &'a Budget,
    pub bytes: Vec<u8>,
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes.len(), Relaxed);
    }
}

pub fn check_declared_size(body: &Body) -> Result<(), UploadError> {
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 { Err(UploadError::TooLarge) } else { Ok(()) }
}

impl Budget {
    pub async fn read(&self, mut body: Body) -> Result<Upload<'_>, UploadError> {
        let mut upload = Upload { budget: self, bytes: Vec::new() };
        let read_all = async {
            while let Some(frame) = body.frame().await {
                if let Ok(chunk) = frame.map_err(|_| UploadError::Stalled)?.into_data() {
                    upload.append(&chunk)?;
                }
            }
            Ok(())
        };
        tokio::time::timeout(UPLOAD_DEADLINE, read_all).await.map_err(|_| UploadError::Stalled)??;
        Ok(upload)
    }
}

impl Upload<'_> {
    /// Charged as bytes arrive, since claiming a length costs a sender nothing.
    fn append(&mut self, chunk: &[u8]) -> Result<(), UploadError> {
        let ceiling = match self.bytes.len() + chunk.len() {
            size if size > MAX_BODY_BYTES => return Err(UploadError::TooLarge),
            size if size > USUAL_BODY_BYTES => BUDGET_BYTES - KEPT_FOR_USUAL_BODIES,
            _ => BUDGET_BYTES,
        };
        let charge = |used: usize| Some(used + chunk.len()).filter(|total| *total <= ceiling);
        self.budget.used.fetch_update(Relaxed, Relaxed, charge).map_err(|_| UploadError::Busy)?;
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_uploads_share_a_budget_and_leave_room_for_usual_ones() {
        let budget = Budget::default();
        let read = |bytes: usize| budget.read(Body::from(vec![0; bytes]));
        assert_eq!(read(MAX_BODY_BYTES + 1).await.err(), Some(UploadError::TooLarge));
        let held = (read(MAX_BODY_BYTES).await.unwrap(), read(7 << 20).await.unwrap());
        assert_eq!(read(1 << 20).await.err(), Some(UploadError::Busy));
        assert!(read(12_000).await.is_ok());
        drop(held);
        assert!(read(MAX_BODY_BYTES).await.is_ok());
    }
}
