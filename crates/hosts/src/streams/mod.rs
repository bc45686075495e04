//! Byte streams beside a worker's calls. Both ends of its wire run the same code, but only the gateway opens one.
//!
//! A stream's writer spends credit that its reader gives back, so one that nobody reads holds a fixed amount and stalls
//! nothing. Apart from that, all streams together keep no more in flight than their [`Pace`] allows, so that a call finds
//! no queue ahead of it. Each frame is made when the wire has nothing else to send.

mod frame;
mod pace;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::bytes::{Bytes, BytesMut};

use self::frame::Frame;
pub use self::frame::is_stream_frame;
use self::pace::Pace;
pub use self::stream::Stream;
use crate::wire::Purpose;

/// What a stream may have been written beyond what its reader took.
const CREDIT_BYTES: usize = 512 << 10;

const MAX_STREAMS: usize = 256;

/// One end's streams.
#[derive(Default)]
pub struct Streams {
    state: Mutex<State>,
    /// Wakes the wire's writer.
    due: Notify,
}

#[derive(Default)]
struct State {
    open: BTreeMap<u64, End>,
    last_opened: u64,
    /// The streams take turns, and this one had the last.
    last_served: u64,
    pace: Pace,
    /// Frames of data that have arrived since we last said so.
    untold_arrivals: u64,
    is_lost: bool,
}

/// Our end of one stream.
#[derive(Default)]
struct End {
    /// Present until the other end has been told of the stream.
    purpose: Option<Purpose>,
    incoming: BytesMut,
    outgoing: BytesMut,
    /// Bytes that were written here, and for which the credit has not come back.
    spent: usize,
    /// Bytes that were read here, and for which it has not been given back.
    owed: usize,
    is_shut: bool,
    has_told_shut: bool,
    is_dropped: bool,
    /// Whether reading fails at the end, if the other end was dropped with no shutdown.
    needs_shutdown: bool,
    other_is_shut: bool,
    other_is_dropped: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Streams {
    /// Opens a stream, which holds on to `kept` until it is dropped.
    pub fn open(self: &Arc<Self>, purpose: Purpose, kept: impl Send + Sync + 'static) -> io::Result<Stream> {
        let mut state = self.state.lock();
        if state.open.len() >= MAX_STREAMS {
            return Err(io::Error::other(format!("its worker has {MAX_STREAMS} streams open")));
        }
        state.last_opened += 1;
        let number = state.last_opened;
        state.open.insert(number, End { purpose: Some(purpose), ..End::default() });
        self.due.notify_one();
        Ok(Stream::new(self.clone(), number, Box::new(kept)))
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().open.is_empty()
    }

    /// Fails every stream, now and from now on, because the wire has ended.
    pub fn lose(&self) {
        let mut state = self.state.lock();
        state.is_lost = true;
        state.open.values_mut().for_each(End::wake);
    }

    /// Takes in a frame at the worker's end. Gives the stream that it opens, if any.
    pub fn take_in_or_accept(self: &Arc<Self>, frame: &[u8]) -> io::Result<Option<(Purpose, Stream)>> {
        match Frame::decode(frame)? {
            Frame::Open(number, purpose) => {
                self.state.lock().open.insert(number, End::default());
                Ok(Some((purpose, Stream::new(self.clone(), number, Box::new(())))))
            }
            frame => self.apply(frame).map(|()| None),
        }
    }

    /// Takes in a frame at the gateway's end.
    pub fn take_in(&self, frame: &[u8]) -> io::Result<()> {
        self.apply(Frame::decode(frame)?)
    }

    fn apply(&self, frame: Frame) -> io::Result<()> {
        let mut state = self.state.lock();
        self.due.notify_one();
        let number = match frame {
            Frame::Open(..) => return Err(io::Error::other("only the gateway opens a stream")),
            Frame::Arrived(frames) => return state.pace.note_arrived(frames),
            Frame::Data(number, _) => {
                state.untold_arrivals += 1;
                number
            }
            Frame::Credit(number, _) | Frame::Shut(number) | Frame::Dropped(number) => number,
        };
        // A frame may have crossed our word that the stream is dropped.
        state.open.get_mut(&number).map_or(Ok(()), |end| end.apply(frame))
    }

    /// The next frame to send. Dropping the future loses nothing.
    pub async fn next_frame(&self) -> io::Result<Bytes> {
        loop {
            if let Some(frame) = self.state.lock().next_frame() {
                return frame;
            }
            self.due.notified().await;
        }
    }
}

impl State {
    fn next_frame(&mut self) -> Option<io::Result<Bytes>> {
        if self.untold_arrivals > 0 {
            return Some(Frame::Arrived(std::mem::take(&mut self.untold_arrivals)).encode());
        }
        let room = self.pace.room();
        let mut in_turn = self.open.range(self.last_served + 1..).chain(self.open.range(..=self.last_served));
        let (number, step) = in_turn.find_map(|(number, end)| Some((*number, end.next_step(room)?)))?;
        self.last_served = number;
        let end = self.open.get_mut(&number)?;
        Some(match step {
            Step::Open => Frame::Open(number, end.purpose.take()?).encode(),
            Step::Credit => Frame::Credit(number, std::mem::take(&mut end.owed)).encode(),
            Step::Data => {
                let data = end.outgoing.split_to(room.min(end.outgoing.len()));
                self.pace.note_sent(data.len());
                Frame::Data(number, &data).encode()
            }
            Step::Shut => {
                end.has_told_shut = true;
                Frame::Shut(number).encode()
            }
            Step::Drop => {
                self.open.remove(&number);
                Frame::Dropped(number).encode()
            }
        })
    }
}

/// What a stream has to send.
enum Step {
    Open,
    Credit,
    Data,
    Shut,
    Drop,
}

impl End {
    fn next_step(&self, room: usize) -> Option<Step> {
        if self.purpose.is_some() {
            Some(Step::Open)
        } else if self.owed >= CREDIT_BYTES / 4 {
            Some(Step::Credit)
        } else if !self.outgoing.is_empty() {
            (room > 0).then_some(Step::Data)
        } else if self.is_shut && !self.has_told_shut {
            Some(Step::Shut)
        } else {
            self.is_dropped.then_some(Step::Drop)
        }
    }

    fn apply(&mut self, frame: Frame) -> io::Result<()> {
        match frame {
            Frame::Data(_, data) if self.has_all() || self.incoming.len() + self.owed + data.len() > CREDIT_BYTES => {
                return Err(io::Error::other("data came without credit"));
            }
            Frame::Data(_, data) => self.incoming.extend_from_slice(data),
            Frame::Credit(_, bytes) if bytes > self.spent - self.outgoing.len() => {
                return Err(io::Error::other("credit came for data that was not sent"));
            }
            Frame::Credit(_, bytes) => self.spent -= bytes,
            Frame::Shut(_) => self.other_is_shut = true,
            Frame::Dropped(_) => {
                self.other_is_dropped = true;
                self.outgoing = BytesMut::new();
            }
            Frame::Open(..) | Frame::Arrived(_) => {}
        }
        self.wake();
        Ok(())
    }

    /// Whether no more data will come.
    fn has_all(&self) -> bool {
        self.other_is_shut || self.other_is_dropped
    }

    fn wake(&mut self) {
        [self.reader.take(), self.writer.take()].into_iter().flatten().for_each(Waker::wake);
    }
}
