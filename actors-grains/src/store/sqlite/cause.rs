//! Says what SQLite's own text leaves out.

use actors_core::__private::host::BoxError;
use rusqlite::{ErrorCode, ffi};

/// SQLite calls a disk full only if a write to the database or its log says so. If the lack of room
/// shows in the log's index, in a flush or as a quota, its text is that of any other I/O error.
pub(super) fn describe(cause: &BoxError) -> String {
    let failure = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error);
    let Some(failure) = failure.filter(|failure| failure.code == ErrorCode::SystemIoFailure) else {
        return cause.to_string();
    };
    #[allow(clippy::useless_conversion, reason = "it is a `NonZeroI32` in rusqlite 0.44")]
    let code = i32::from(failure.extended_code);
    let hint = match code {
        ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_FSYNC | ffi::SQLITE_IOERR_WRITE => {
            "; it may be that the disk is full, or a quota used up"
        }
        _ => "",
    };
    format!("{cause} (extended code {code}){hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_io_error_names_a_full_disk_only_where_that_can_cause_it() {
        let text = |code, text: &str| {
            describe(
                &rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(text.into())).into(),
            )
        };
        assert_eq!(
            text(ffi::SQLITE_IOERR_SHMSIZE, "disk I/O error"),
            "disk I/O error (extended code 4874); it may be that the disk is full, or a quota used up"
        );
        assert_eq!(
            text(ffi::SQLITE_IOERR_READ, "disk I/O error"),
            "disk I/O error (extended code 266)"
        );
        assert_eq!(text(ffi::SQLITE_BUSY, "database is locked"), "database is locked");
    }
}
