//! One end of a stream, as its user has it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::task::coop;

use super::{CREDIT_BYTES, End, Streams};

/// Like a socket: a shutdown ends one direction, and what was written still arrives after a drop. If the wire ends
/// first, reads and writes fail.
pub struct Stream {
    streams: Arc<Streams>,
    number: u64,
    _kept: Box<dyn Send + Sync>,
}

impl Stream {
    pub(super) fn new(streams: Arc<Streams>, number: u64, kept: Box<dyn Send + Sync>) -> Self {
        Self { streams, number, _kept: kept }
    }

    /// Makes a drop of the other end, with no shutdown before it, read as a reset after the data.
    pub fn insist_on_shutdown(&self) {
        if let Some(end) = self.streams.state.lock().open.get_mut(&self.number) {
            end.needs_shutdown = true;
        }
    }

    /// Does something to our end, which may give the wire more to send. `None` stands for having to wait.
    fn poll<T>(&self, context: &mut Context, act: impl FnOnce(&mut End, &Context) -> Option<T>) -> Poll<io::Result<T>> {
        let turn = ready!(coop::poll_proceed(context));
        let mut state = self.streams.state.lock();
        match state.open.get_mut(&self.number).and_then(|end| act(end, context)) {
            Some(done) => {
                turn.made_progress();
                self.streams.due.notify_one();
                Poll::Ready(Ok(done))
            }
            None if state.is_lost => {
                Poll::Ready(Err(io::Error::new(io::ErrorKind::ConnectionAborted, "its worker ended")))
            }
            None => Poll::Pending,
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = self.poll(context, |end, context| {
            if end.incoming.is_empty() && !end.has_all() {
                end.reader = Some(context.waker().clone());
                return None;
            } else if end.incoming.is_empty() && end.needs_shutdown && !end.other_is_shut {
                return Some(Err(io::ErrorKind::ConnectionReset.into()));
            }
            let data = end.incoming.split_to(buffer.remaining().min(end.incoming.len()));
            buffer.put_slice(&data);
            end.owed += data.len();
            Some(Ok(()))
        });
        read.map(|read| read?)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        let written = self.poll(context, |end, context| {
            if end.is_shut || end.other_is_dropped {
                return Some(Err(io::ErrorKind::BrokenPipe.into()));
            } else if end.spent == CREDIT_BYTES {
                end.writer = Some(context.waker().clone());
                return None;
            }
            let taken = data.get(..CREDIT_BYTES - end.spent).unwrap_or(data);
            end.outgoing.extend_from_slice(taken);
            end.spent += taken.len();
            Some(Ok(taken.len()))
        });
        written.map(|written| written?)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll(context, |end, _| {
            end.is_shut = true;
            Some(())
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(end) = self.streams.state.lock().open.get_mut(&self.number) {
            end.is_dropped = true;
        }
        self.streams.due.notify_one();
    }
}
