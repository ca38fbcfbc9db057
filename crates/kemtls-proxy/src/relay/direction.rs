//! One direction of a relay: it reads only when all that it read before has been written.

use std::{
    io::{self, ErrorKind},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// How many chunks a direction moves before other connections get their turn.
const TURN: usize = 4;

#[derive(Default)]
pub(super) struct Direction {
    pub(super) state: State,
    /// What was read, and from `backlog_start` on is not yet written.
    backlog: Vec<u8>,
    backlog_start: usize,
    needs_flush: bool,
    /// How much was read after the receiver had failed.
    pub(super) discarded: u64,
    /// These two are since the relay last looked.
    pub(super) written: usize,
    pub(super) progressed: bool,
}

#[derive(Default)]
pub(super) enum State {
    #[default]
    Open,
    Closing,
    Closed,
    /// The sender has failed.
    Cut(io::Error),
    /// The receiver has failed, but what it sent before must still be delivered. Its peer's data
    /// is discarded meanwhile, since that peer may not read until it has written.
    Broken(io::Error),
    /// The receiver had ended its own direction, and has since gone.
    Forsaken,
}

impl Direction {
    pub(super) fn has_ended(&self) -> bool {
        !matches!(self.state, State::Open | State::Closing)
    }

    /// Whether it waits for its receiver.
    pub(super) fn is_blocked(&self) -> bool {
        match self.state {
            State::Open => self.needs_flush || !self.backlog.is_empty(),
            State::Closing => true,
            State::Closed | State::Cut(_) | State::Broken(_) | State::Forsaken => false,
        }
    }

    pub(super) fn has_dropped_data(&self) -> bool {
        self.discarded > 0 || !self.backlog.is_empty()
    }

    /// Writes to `ends` what it reads from them. `true` means that it could have gone on.
    pub(super) fn turn(
        &mut self,
        cx: &mut Context<'_>,
        ends: &mut (impl AsyncRead + AsyncWrite + Unpin),
        scratch: &mut [u8],
    ) -> bool {
        for _ in 0..TURN {
            match self.step(cx, ends, scratch) {
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(error)) => self.state = State::Broken(error),
                Poll::Pending => return false,
            }
        }
        true
    }

    /// An error is the receiver's.
    fn step(
        &mut self,
        cx: &mut Context<'_>,
        ends: &mut (impl AsyncRead + AsyncWrite + Unpin),
        scratch: &mut [u8],
    ) -> Poll<io::Result<()>> {
        let mut chunk = ReadBuf::new(scratch);
        match self.state {
            State::Open => {}
            State::Closing => {
                ready!(Pin::new(ends).poll_shutdown(cx))?;
                (self.state, self.progressed) = (State::Closed, true);
                return Poll::Ready(Ok(()));
            }
            State::Broken(_) => {
                let read = ready!(Pin::new(ends).poll_read(cx, &mut chunk));
                let has_data = read.is_ok() && !chunk.filled().is_empty();
                self.discarded += chunk.filled().len() as u64;
                return if has_data { Poll::Ready(Ok(())) } else { Poll::Pending };
            }
            State::Closed | State::Cut(_) | State::Forsaken => return Poll::Pending,
        }
        if !self.backlog.is_empty() {
            let backlog = std::mem::take(&mut self.backlog);
            let mut rest = backlog.get(self.backlog_start..).unwrap_or_default();
            let written = self.write(cx, ends, &mut rest);
            if !rest.is_empty() {
                self.backlog_start = backlog.len() - rest.len();
                self.backlog = backlog;
                return written;
            }
        }
        if self.needs_flush {
            ready!(Pin::new(&mut *ends).poll_flush(cx))?;
            self.needs_flush = false;
        }
        let read = ready!(Pin::new(&mut *ends).poll_read(cx, &mut chunk));
        let mut rest = chunk.filled();
        match read {
            Err(error) => self.state = State::Cut(error),
            Ok(()) if rest.is_empty() => self.state = State::Closing,
            Ok(()) => {}
        }
        self.progressed = true;
        let written = self.write(cx, ends, &mut rest);
        (self.backlog, self.backlog_start) = (rest.to_vec(), 0);
        written
    }

    fn write(
        &mut self,
        cx: &mut Context<'_>,
        to: &mut (impl AsyncWrite + Unpin),
        rest: &mut &[u8],
    ) -> Poll<io::Result<()>> {
        while !rest.is_empty() {
            let len = ready!(Pin::new(&mut *to).poll_write(cx, rest))?;
            *rest = rest.get(len..).filter(|_| len > 0).ok_or(ErrorKind::WriteZero)?;
            self.written += len;
            (self.needs_flush, self.progressed) = (true, true);
        }
        Poll::Ready(Ok(()))
    }
}
