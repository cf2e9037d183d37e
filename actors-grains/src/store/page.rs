//! How much one read returns.

/// A read that gives a list may end it with the item that brings it to this many bytes.
pub const PAGE_BYTES: usize = 1 << 20;

/// Collects up to `limit` items, or fewer if they reach [`PAGE_BYTES`].
pub(super) fn take_page<T, E>(
    items: impl Iterator<Item = Result<T, E>>,
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> Result<Vec<T>, E> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    for item in items.take(limit) {
        let item = item?;
        bytes += size(&item);
        page.push(item);
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    Ok(page)
}
