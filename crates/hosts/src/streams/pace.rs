//! How much of the streams' data may be in flight.
//!
//! Whatever is in flight beyond what the path itself holds waits in some queue, such as ssh's, and a kill would wait
//! behind it. So the allowance grows only while data is acknowledged nearly as soon as it ever was, as in LEDBAT
//! (RFC 6817). Workers that share a link see each other's queues as delay, and so give way to each other's calls too.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::time::Instant;

const MIN_ALLOWANCE: usize = 4 << 10;
const FIRST_ALLOWANCE: usize = 8 << 10;
const MAX_ALLOWANCE: usize = 1 << 20;
const MAX_FRAME_BYTES: usize = 64 << 10;

/// What a frame counts for besides its data, which also bounds how many there are.
const FRAME_COST: usize = 64;

/// The longest that data should spend in queues. With much less, a busy processor would pass for a queue.
const TARGET_DELAY: Duration = Duration::from_millis(40);

/// After a silence this long, the path may be another one, and is measured anew.
const STALE_AFTER: Duration = Duration::from_secs(2);

pub(super) struct Pace {
    allowance: usize,
    /// When each frame was sent, and what it counts for.
    in_flight: VecDeque<(Instant, usize)>,
    in_flight_bytes: usize,
    quickest: Duration,
    last_arrival: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            allowance: FIRST_ALLOWANCE,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            quickest: Duration::MAX,
            last_arrival: Instant::now(),
        }
    }
}

impl Pace {
    /// The most data that the next frame may hold.
    pub fn room(&self) -> usize {
        if self.in_flight_bytes < self.allowance { MAX_FRAME_BYTES.min(self.allowance / 4) } else { 0 }
    }

    #[cfg(test)]
    pub fn pass(&mut self, time: Duration) {
        self.in_flight.iter_mut().for_each(|(sent, _)| *sent -= time);
    }

    pub fn note_sent(&mut self, bytes: usize) {
        self.in_flight.push_back((Instant::now(), bytes + FRAME_COST));
        self.in_flight_bytes += bytes + FRAME_COST;
    }

    pub fn note_arrived(&mut self, frames: u64) -> io::Result<()> {
        if std::mem::replace(&mut self.last_arrival, Instant::now()).elapsed() > STALE_AFTER {
            self.allowance = self.allowance.min(FIRST_ALLOWANCE);
            self.quickest = Duration::MAX;
        }
        // An allowance that is not used has not been put to the test.
        let is_used = 2 * self.in_flight_bytes >= self.allowance;
        for _ in 0..frames {
            let (sent, bytes) = self.in_flight.pop_front().ok_or_else(|| io::Error::other("it miscounted frames"))?;
            let took = sent.elapsed();
            self.in_flight_bytes -= bytes;
            self.quickest = self.quickest.min(took);
            if took - self.quickest > TARGET_DELAY {
                self.allowance = self.allowance.saturating_sub(bytes / 2).max(MIN_ALLOWANCE);
            } else if is_used {
                self.allowance = (self.allowance + bytes / 2).min(MAX_ALLOWANCE);
            }
        }
        Ok(())
    }
}
