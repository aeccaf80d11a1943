//! Keeps the start and the end of a stream of any length.

use std::{collections::VecDeque, io};

use tokio::io::{AsyncRead, AsyncReadExt};

#[derive(Default)]
pub struct Captured {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Captured {
    pub async fn read(mut stream: impl AsyncRead + Unpin, limit: usize) -> io::Result<Self> {
        let (mut captured, mut chunk) = (Self::default(), vec![0; 64 << 10]);
        // Most of the room goes to the end, which is where tools say what failed.
        let (head_limit, tail_limit) = (limit / 3, limit - limit / 3);
        loop {
            let length = stream.read(&mut chunk).await?;
            if length == 0 {
                return Ok(captured);
            }
            let (head, tail) = chunk[..length].split_at(length.min(head_limit - captured.head.len()));
            captured.head.extend(head);
            captured.tail.extend(tail);
            let surplus = captured.tail.len().saturating_sub(tail_limit);
            captured.tail.drain(..surplus);
            captured.cut += surplus as u64;
        }
    }

    /// Every byte, unless some were cut.
    pub fn whole(&self) -> Option<Vec<u8>> {
        (self.cut == 0).then(|| self.joined(""))
    }

    pub fn text(&self) -> String {
        let mark = if self.cut == 0 { String::new() } else { format!("\n[{} bytes cut]\n", self.cut) };
        String::from_utf8_lossy(&self.joined(&mark)).into_owned()
    }

    fn joined(&self, between: &str) -> Vec<u8> {
        let (first, second) = self.tail.as_slices();
        [&self.head, between.as_bytes(), first, second].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_stream_keeps_both_ends_and_a_short_one_everything() {
        let long = Captured::read(b"0123456789".as_slice(), 6).await.unwrap();
        assert_eq!((long.text().as_str(), long.whole()), ("01\n[4 bytes cut]\n6789", None));
        assert_eq!(Captured::read("한글".as_bytes(), 6).await.unwrap().text(), "한글");
    }
}
