//! Lists the descriptors that a `poll`, `select` or epoll wait watches, reading a bounded amount whatever the
//! other process claims.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::call::Set;

/// The most descriptors looked at for one wait. Each costs a system call or two, and stdin is among the first.
pub(super) const MAX_WATCHED: u32 = 1024;

/// A descriptor in a set.
pub(super) struct Entry {
    pub fd: u32,
    pub interest: Interest,
    /// For epoll, which remembers a file under a number that may since have been given to another.
    pub inode: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    Read,
    Write,
    /// Urgent data, which `select` users often ask of stdin out of habit.
    Urgent,
}

/// The entries of a set. One that asks only for errors and hang-ups is left out.
pub(super) struct Entries {
    pub list: Vec<Entry>,
    /// The set is larger than what was read.
    pub cut: bool,
}

pub(super) fn entries(thread: &Path, set: &Set) -> io::Result<Entries> {
    match *set {
        Set::Poll { address, count } => poll(thread, address, count),
        Set::Select { count, read, write, except } => {
            select(thread, count, [(read, Interest::Read), (write, Interest::Write), (except, Interest::Urgent)])
        }
        Set::Epoll(fd) => epoll(thread, fd),
    }
}

fn poll(thread: &Path, address: u64, count: u32) -> io::Result<Entries> {
    let bytes = memory(thread, address, count.min(MAX_WATCHED) as usize * size_of::<libc::pollfd>())?;
    let mut list = Vec::new();
    for &[a, b, c, d, low, high, _, _] in bytes.as_chunks().0 {
        // A negative number marks an unused slot.
        if let Ok(fd) = u32::try_from(i32::from_ne_bytes([a, b, c, d])) {
            let events = u16::from_ne_bytes([low, high]).into();
            list.extend(interests(events).map(|interest| Entry { fd, interest, inode: None }));
        }
    }
    Ok(Entries { list, cut: count > MAX_WATCHED })
}

fn select(thread: &Path, count: u32, bitmaps: [(u64, Interest); 3]) -> io::Result<Entries> {
    let bits = count.min(MAX_WATCHED);
    let mut list = Vec::new();
    for (address, interest) in bitmaps.into_iter().filter(|(address, _)| *address != 0) {
        let bytes = memory(thread, address, bits.div_ceil(8) as usize)?;
        let is_set = |fd: &u32| bytes.get(*fd as usize / 8).is_some_and(|byte| byte >> (fd % 8) & 1 == 1);
        list.extend((0..bits).filter(is_set).map(|fd| Entry { fd, interest, inode: None }));
    }
    Ok(Entries { list, cut: count > MAX_WATCHED })
}

fn epoll(thread: &Path, fd: u32) -> io::Result<Entries> {
    let mut list = Vec::new();
    let mut seen = 0;
    for line in BufReader::new(File::open(thread.join(format!("fdinfo/{fd}")))?).lines() {
        let Some((fd, events, inode)) = epoll_line(&line?) else { continue };
        if seen == MAX_WATCHED {
            return Ok(Entries { list, cut: true });
        }
        seen += 1;
        list.extend(interests(events).map(|interest| Entry { fd, interest, inode }));
    }
    Ok(Entries { list, cut: false })
}

/// Reads `tfd: 5 events: 19 data: 5 pos:0 ino:61af sdev:7`.
fn epoll_line(line: &str) -> Option<(u32, u32, Option<u64>)> {
    let mut words = line.strip_prefix("tfd:")?.split_whitespace();
    let fd = words.next()?.parse().ok()?;
    let events = u32::from_str_radix(words.nth(1)?, 16).ok()?;
    let inode = words.find_map(|word| u64::from_str_radix(word.strip_prefix("ino:")?, 16).ok());
    Some((fd, events, inode))
}

/// `poll` and epoll give these bits the same values.
fn interests(events: u32) -> impl Iterator<Item = Interest> {
    [
        (libc::EPOLLIN | libc::EPOLLRDNORM, Interest::Read),
        (libc::EPOLLOUT | libc::EPOLLWRNORM, Interest::Write),
        (libc::EPOLLPRI | libc::EPOLLRDHUP, Interest::Urgent),
    ]
    .into_iter()
    .filter_map(move |(bits, interest)| (events & bits as u32 != 0).then_some(interest))
}

fn memory(thread: &Path, address: u64, length: usize) -> io::Result<Vec<u8>> {
    // On arm64 a pointer's top byte may be a tag.
    let address = address & (u64::MAX >> 8);
    let mut bytes = vec![0; length];
    File::open(thread.join("mem"))?.read_exact_at(&mut bytes, address)?;
    Ok(bytes)
}
