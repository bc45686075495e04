use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[derive(Default)]
struct Pair {
    gateway: Arc<Streams>,
    worker: Arc<Streams>,
}

fn due(streams: &Streams) -> Vec<Bytes> {
    std::iter::from_fn(|| streams.state.lock().next_frame()).map(Result::unwrap).collect()
}

fn purpose() -> Purpose {
    Purpose::Port("any".into(), 80)
}

impl Pair {
    fn open(&self) -> (Stream, Stream) {
        (self.gateway.open(purpose(), ()).unwrap(), self.carry().unwrap())
    }

    /// Carries frames until none is due.
    fn carry(&self) -> Option<Stream> {
        let mut accepted = None;
        loop {
            let (down, up) = (due(&self.gateway), due(&self.worker));
            if down.is_empty() && up.is_empty() {
                return accepted;
            }
            for frame in down {
                accepted = self.worker.take_in_or_accept(&frame).unwrap().map(|(_, stream)| stream).or(accepted);
            }
            up.iter().for_each(|frame| self.gateway.take_in(frame).unwrap());
        }
    }
}

#[tokio::test]
async fn a_stream_that_nobody_reads_is_bounded_and_stalls_no_other() {
    let pair = Pair::default();
    let ((mut stalled, mut unread), (mut near, mut far)) = (pair.open(), pair.open());
    assert_eq!(stalled.write(&vec![7; 2 * CREDIT_BYTES]).await.unwrap(), CREDIT_BYTES);
    pair.carry();
    assert!(stalled.write(b"more").now_or_never().is_none());

    near.write_all(b"question").await.unwrap();
    near.shutdown().await.unwrap();
    pair.carry();
    let mut heard = String::new();
    far.read_to_string(&mut heard).await.unwrap();
    far.write_all(b", answer").await.unwrap();
    drop(far);
    pair.carry();
    near.read_to_string(&mut heard).await.unwrap();
    assert_eq!(heard, "question, answer");

    unread.read_exact(&mut vec![0; CREDIT_BYTES]).await.unwrap();
    pair.carry();
    stalled.write_all(b"more").await.unwrap();
    drop((stalled, unread, near));
    pair.carry();
    assert!(pair.gateway.is_empty() && pair.worker.is_empty());
}

#[tokio::test]
async fn little_is_in_flight_on_a_slow_link() {
    let pair = Pair::default();
    let (mut near, _far) = pair.open();
    near.write_all(&vec![7; CREDIT_BYTES]).await.unwrap();
    let mut link = std::collections::VecDeque::from(due(&pair.gateway));
    let mut carried = 0;
    while let Some(frame) = link.pop_front() {
        // It carries 100 kB a second.
        pair.gateway.state.lock().pace.pass(std::time::Duration::from_micros(10 * frame.len() as u64));
        carried += frame.len();
        pair.worker.take_in(&frame).unwrap();
        due(&pair.worker).iter().for_each(|frame| pair.gateway.take_in(frame).unwrap());
        link.extend(due(&pair.gateway));
        assert!(link.iter().map(Bytes::len).sum::<usize>() < 12 << 10);
    }
    assert!(carried > CREDIT_BYTES);
}

#[tokio::test]
async fn a_worker_is_held_to_the_rules_and_its_end_is_no_clean_end() {
    let pair = Pair::default();
    let (mut near, _far) = pair.open();
    let flood = vec![0; CREDIT_BYTES + 1];
    for frame in [Frame::Open(9, purpose()), Frame::Data(1, &flood), Frame::Credit(1, 1), Frame::Arrived(u64::MAX)] {
        assert!(pair.gateway.take_in(&frame.encode().unwrap()).is_err());
    }
    assert!(pair.gateway.take_in(&[0, 99]).is_err());
    pair.gateway.lose();
    assert!(near.read(&mut [0]).await.is_err());
}
