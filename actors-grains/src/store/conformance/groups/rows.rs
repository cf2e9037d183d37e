//! The checks of tables.

use super::{TABLE, alone, change, put, row, whole_table};
use crate::store::{
    GrainId, PAGE_BYTES,
    conformance::{AWKWARD, Must, Run, assert_page, awkward_keys},
    groups::{Change, Expected, RecordChange, Row, RowRange, TableChange},
};

/// Writes the row with each number under that byte, or removes it if the number is negative.
fn edit(is_cleared: bool, numbers: &[i64]) -> TableChange {
    let rows = numbers.iter().map(|&n| (vec![n.unsigned_abs() as u8], (n > 0).then(|| row(n))));
    TableChange { is_cleared, rows: rows.collect() }
}

fn with_tables<const N: usize>(grain: &GrainId, tables: [(&str, TableChange); N]) -> Change {
    let tables = tables.map(|(name, table)| (name.to_owned(), table)).into();
    Change { tables, ..change(grain, Expected::NoRecord, 1) }
}

impl Run<'_> {
    async fn assert_rows(&self, grain: &GrainId, name: &str, numbers: &[i64], promise: &str) {
        let rows = Vec::from_iter(numbers.iter().map(|&n| (vec![n as u8], row(n))));
        assert_eq!(self.rows(whole_table(grain, name)).await, rows, "{promise}");
    }
}

pub(crate) async fn ranges(run: &Run<'_>) {
    let grain = run.grain("a");
    let rows = Vec::from_iter(awkward_keys().into_iter().zip((0..).map(row)));
    let written = rows.iter().map(|(key, row)| (key.clone(), Some(row.clone()))).collect();
    run.make(with_tables(&grain, [(TABLE, TableChange { is_cleared: false, rows: written })]))
        .await;
    let found = run.rows(whole_table(&grain, TABLE)).await;
    assert_eq!(found, rows, "rows must be in the order of their sort keys' bytes");

    let mut bounds = awkward_keys();
    bounds.extend([Vec::new(), b"absent".to_vec(), vec![0xff; 1025]]);
    for (is_reversed, limit) in [(false, 99), (true, 99), (false, 2), (true, 2), (true, 0)] {
        let pairs = bounds.iter().flat_map(|start| bounds.iter().map(move |end| (start, end)));
        let ranges = Vec::from_iter(pairs.map(|(start, end)| RowRange {
            is_reversed,
            ..RowRange::new(grain.clone(), TABLE, start.clone()..end.clone(), limit)
        }));
        let pages = run.groups().rows(&ranges).await.must();
        assert_eq!(pages.len(), ranges.len(), "`rows` must give one result for each range");
        for (RowRange { start, end, .. }, page) in ranges.iter().zip(pages) {
            let mut within = rows.clone();
            within.retain(|(key, _)| start <= key && key < end);
            if is_reversed {
                within.reverse();
            }
            within.truncate(limit);
            let range = format!("{start:?}..{end:?}, reversed {is_reversed}, limit {limit}");
            assert_eq!(page, within, "a range must keep to its bounds, side and limit: {range}");
        }
    }
}

pub(crate) async fn awkward_names(run: &Run<'_>) {
    let names = AWKWARD[1..].iter().filter(|name| !name.contains('\0'));
    let grains = run.all_kinds().map(|kind| [&b"a"[..], b"a\0"].map(|key| GrainId::new(kind, key)));
    let (mut ranges, mut pages, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for grain in grains.as_flattened() {
        let mut change = change(grain, Expected::NoRecord, 1);
        for &name in names.clone() {
            let row = row(ranges.len() as i64);
            change.tables.entry(name.into()).or_default().rows.insert(vec![1], Some(row.clone()));
            ranges.push(whole_table(grain, name));
            pages.push([(vec![1], row)]);
        }
        groups.push(alone(change));
    }
    run.commit_all(&groups).await;
    let found = run.groups().rows(&ranges).await.must();
    assert!(found == pages, "tables whose grains or names differ must stay apart");
}

pub(crate) async fn large_rows(run: &Run<'_>) {
    let (grain, large) = (run.grain("a"), Row::new([1], 1, vec![7; PAGE_BYTES / 2 - 1]));
    let rows = (0..4).map(|key| (vec![key], Some(large.clone()))).collect();
    run.make(with_tables(&grain, [(TABLE, TableChange { is_cleared: false, rows })])).await;
    let forward = whole_table(&grain, TABLE);
    let ranges = [RowRange { is_reversed: true, ..forward.clone() }, forward];
    let pages = run.groups().rows(&ranges).await.must();
    for (page, all) in pages.iter().zip([[3, 2, 1, 0], [0, 1, 2, 3]]) {
        assert_page(&Vec::from_iter(page.iter().map(|(key, _)| key[0])), &all, "rows");
    }
}

pub(crate) async fn changes_and_clearing(run: &Run<'_>) {
    let (grain, other) = (&run.grain("a"), &run.grain("b"));
    run.make(with_tables(grain, [("x", edit(true, &[-1])), ("y", edit(false, &[-1]))])).await;
    run.assert_rows(grain, "x", &[], "a table that was never written must be empty").await;
    for grain in [other, grain] {
        run.make(with_tables(grain, ["x", "y", "z"].map(|name| (name, edit(false, &[1, 2, 3])))))
            .await;
    }
    let mut replace = edit(false, &[-1, 4, -9]);
    replace.rows.insert(vec![2], Some(Row::new(*b"key", 9, *b"data")));
    run.make(with_tables(grain, [("x", replace.clone())])).await;
    let found = run.rows(whole_table(grain, "x")).await;
    assert_eq!(Some(&found[0].1), replace.rows[&vec![2]].as_ref(), "a row must be replaced whole");
    run.make(with_tables(grain, [("x", edit(false, &[2]))])).await;
    run.assert_rows(grain, "x", &[2, 3, 4], "just the named rows must change").await;

    run.make(with_tables(grain, [("x", edit(true, &[3, -4, 5])), ("z", edit(true, &[]))])).await;
    run.assert_rows(grain, "x", &[3, 5], "a table must be cleared before its rows are written")
        .await;
    run.assert_rows(grain, "y", &[1, 2, 3], "clearing must leave other tables alone").await;
    run.assert_rows(grain, "z", &[], "a cleared table must be empty at once").await;
    run.make(with_tables(grain, [("z", edit(false, &[6]))])).await;
    run.assert_rows(grain, "z", &[6], "cleared rows must not come back").await;

    run.make(Change { record: put(1), ..change(grain, Expected::NoRecord, 1) }).await;
    run.make(Change { record: RecordChange::Delete, ..change(grain, Expected::Record(1), 2) })
        .await;
    run.assert_rows(grain, "z", &[6], "deleting a record must clear no table by itself").await;
    let refill = with_tables(grain, [("x", edit(true, &[7])), ("y", edit(false, &[2]))]);
    run.make(Change { clears_tables: true, ..refill }).await;
    for promise in ["`clears_tables` must come first", "`purge` must remove only cleared rows"] {
        for (name, numbers) in [("x", &[7][..]), ("y", &[2]), ("z", &[])] {
            run.assert_rows(grain, name, numbers, promise).await;
            run.assert_rows(other, name, &[1, 2, 3], "clearing must leave other grains alone")
                .await;
        }
        // In small steps at first, so that some end within a table.
        for _ in 0..4 {
            run.groups().purge(0, 2).await.must();
        }
        run.purge_all(0).await.must();
    }
}
