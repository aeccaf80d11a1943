//! Spaces out writes to GitHub, with dispatches ahead of everything else.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep, sleep_until},
};

pub struct Pacer {
    interval: Duration,
    /// When the next write may leave. Dispatches queue on this lock, in order.
    next: Mutex<Instant>,
}

/// The right to make one write now.
pub struct Turn(());

impl Pacer {
    pub fn new(interval: Duration) -> Self {
        Self { interval, next: Mutex::new(Instant::now()) }
    }

    pub async fn urgent_turn(&self) -> Turn {
        let mut next = self.next.lock().await;
        if *next > Instant::now() {
            sleep_until(*next).await;
        }
        *next = Instant::now() + self.interval;
        Turn(())
    }

    /// Never queues, so it gets only a turn that no dispatch is waiting for.
    pub async fn spare_turn(&self) -> Turn {
        loop {
            let wait = match self.next.try_lock() {
                Ok(mut next) if *next <= Instant::now() => {
                    *next = Instant::now() + self.interval;
                    return Turn(());
                }
                Ok(next) => *next - Instant::now(),
                Err(_) => self.interval,
            };
            sleep(wait).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn dispatches_overtake_a_comment_that_was_waiting_first() {
        let (pacer, start) = (Pacer::new(Duration::from_secs(1)), Instant::now());
        let dispatch = || async {
            pacer.urgent_turn().await;
            start.elapsed().as_secs()
        };
        let comment = async {
            pacer.spare_turn().await;
            start.elapsed().as_secs()
        };
        assert_eq!(tokio::join!(biased; dispatch(), comment, dispatch(), dispatch()), (0, 3, 1, 2));
    }
}
