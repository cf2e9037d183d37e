//! Linux's open file description locks.
//!
//! SQLite takes POSIX locks, and a process loses all of those on a file when it closes any descriptor of
//! it, as a backup does. These conflict with them, even in one process, but last as long as their own
//! descriptor.

use std::{fs::File, io, ops::Range};

#[derive(Clone, Copy)]
pub(super) enum Mode {
    Shared,
    Exclusive,
    Unlocked,
}

/// Every byte that is ever locked.
pub(super) const WHOLE: Range<i64> = 0..i64::MAX;

/// Tried on a pipe, since even a failed try on a real file would end its POSIX locks.
pub(super) fn is_supported() -> bool {
    #[cfg(unix)]
    if let Ok((end, _)) = io::pipe() {
        return set(&std::os::fd::OwnedFd::from(end).into(), Mode::Unlocked, WHOLE).is_ok();
    }
    false
}

/// Fails with `WouldBlock` if another has a lock in the way.
// With 32 bits, the layout of `flock` depends on the C library's version.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(super) fn set(file: &File, mode: Mode, bytes: Range<i64>) -> io::Result<()> {
    use nix::{
        fcntl::{FcntlArg, fcntl},
        libc,
    };

    let kind = match mode {
        Mode::Shared => libc::F_RDLCK,
        Mode::Exclusive => libc::F_WRLCK,
        Mode::Unlocked => libc::F_UNLCK,
    };
    let lock = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: bytes.start,
        l_len: bytes.end - bytes.start,
        l_pid: 0,
    };
    Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&lock)).map(drop)?)
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub(super) fn set(_: &File, _: Mode, _: Range<i64>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
