//! Commits a batch of groups: one transaction and one round trip, with only the statements that it needs.

mod sql;

use std::iter::once;

use actors_core::__private::host::BoxError;

use crate::store::{
    GrainId,
    groups::{Change, Expected, Group},
    postgres::{
        LARGEST_STATEMENT, column,
        connect::{Database, Value},
    },
};

/// Well below the 1 GiB at which the server refuses a statement.
const LARGEST_GROUP: usize = 512 << 20;

type Column<'a> = Box<dyn Value + Send + 'a>;
type Statement<'a> = (&'static str, Vec<Column<'a>>);
/// Something that the group at this place in the batch does to a grain.
type Item<'a, T> = (i64, &'a GrainId, T);

/// An array for each expression, with its value for each of the items.
macro_rules! columns {
    ($items:expr, |$item:pat_param| $($value:expr),+ $(,)?) => {
        [$(Box::new(column($items, #[allow(unused_variables)] |&$item| $value)) as Column<'_>),+]
    };
}

pub(super) async fn commit(database: &Database, groups: &[Group]) -> Result<Vec<bool>, BoxError> {
    let mut made = Vec::with_capacity(groups.len());
    while let rest @ [first, ..] = &groups[made.len()..] {
        if first.size() > LARGEST_GROUP {
            return Err("a group is larger than the limit of 512 MiB".into());
        }
        let mut bytes = 0;
        let overflow = rest.iter().position(|group| {
            bytes += group.size();
            bytes > LARGEST_STATEMENT
        });
        made.extend(
            commit_at_once(database, &rest[..overflow.unwrap_or(rest.len()).max(1)]).await?,
        );
    }
    Ok(made)
}

async fn commit_at_once(database: &Database, groups: &[Group]) -> Result<Vec<bool>, BoxError> {
    let statements = statements(groups);
    let values = Vec::from_iter(statements.iter().map(|(sql, columns)| {
        (*sql, Vec::from_iter(columns.iter().map(|column| &**column as &dyn Value)))
    }));
    let statements = Vec::from_iter(values.iter().map(|(sql, values)| (*sql, &values[..])));
    let refused = database.transaction(&statements, |row| Ok(row.try_get::<_, Vec<i64>>(0)?));
    let mut made = vec![true; groups.len()];
    for place in refused.await?.into_iter().flatten() {
        made[usize::try_from(place)?] = false;
    }
    Ok(made)
}

fn statements(groups: &[Group]) -> Vec<Statement<'_>> {
    let mut changes = Vec::from_iter((0..).zip(groups).flat_map(|(place, group)| {
        group.changes.iter().map(move |change| (place, &change.grain, change))
    }));
    // The order in which they are locked.
    changes.sort_unstable_by_key(|&(_, grain, _)| grain);
    let stored = each(&changes, |change| match change.expected {
        Expected::Record(revision) => Some((revision, change)),
        Expected::Fence(_) | Expected::NoRecord => None,
    });
    let absent = each(&changes, |change| {
        (!matches!(change.expected, Expected::Record(_))).then_some(change)
    });
    let receipts = each(&changes, |change| &change.receipts);
    let receipts = for_items(sql::RECEIPTS, &receipts, {
        columns!(&receipts, |(.., (key, receipt))| &key[..], receipt.expires, &*receipt.data)
    });

    let mut statements = Vec::from(conditions(&changes, &stored, &absent));
    statements.extend(records(&stored, &absent));
    statements.extend(fences(&changes));
    statements.extend(tables(&changes));
    statements.extend([
        receipts,
        sends(sql::SEND, groups, false),
        sends(sql::SEND_LATER, groups, true),
    ]);
    statements.into_iter().flatten().collect()
}

/// What `of` gives for each change.
fn each<'a, I: IntoIterator>(
    changes: &[Item<'a, &'a Change>],
    of: impl Fn(&'a Change) -> I,
) -> Vec<Item<'a, I::Item>> {
    let items = changes.iter().flat_map(|&(place, grain, change)| {
        of(change).into_iter().map(move |item| (place, grain, item))
    });
    items.collect()
}

/// The three columns with which nearly every statement begins.
fn places_and_grains<'a, T>(items: &[Item<'a, T>]) -> Vec<Column<'a>> {
    columns!(items, |(place, grain, _)| place, grain.kind(), grain.key()).into()
}

/// `None` if there are no items.
fn for_items<'a, T>(
    sql: &'static str,
    items: &[Item<'a, T>],
    more: impl IntoIterator<Item = Column<'a>>,
) -> Option<Statement<'a>> {
    (!items.is_empty()).then(|| (sql, places_and_grains(items).into_iter().chain(more).collect()))
}

fn conditions<'a>(
    changes: &[Item<'a, &'a Change>],
    stored: &[Item<'a, (i64, &'a Change)>],
    absent: &[Item<'a, &'a Change>],
) -> [Option<Statement<'a>>; 5] {
    let mut locks = places_and_grains(stored);
    locks.extend(columns!(stored, |(.., (expected, _))| expected));
    let inserts = columns!(
        absent,
        |(.., change)| change.revision,
        change.record.put().map_or(0, |(version, _)| i64::from(version)),
        change.record.put().map_or(&[][..], |(_, data)| data),
    );
    let fences = each(absent, |change| match change.expected {
        Expected::Fence(revision) => Some(revision),
        Expected::Record(_) | Expected::NoRecord => None,
    });
    let receipts = each(changes, |change| {
        let time = change.receipts_expired_by;
        change.receipts.keys().filter_map(move |key| Some((&key[..], time?)))
    });
    let expired_by = columns!(&receipts, |(.., (key, time))| key, time);
    let consumed = each(changes, |change| change.consumed.iter().copied());
    [
        Some((sql::LOCK_RECORDS, locks)),
        for_items(sql::INSERT_RECORDS, absent, inserts),
        for_items(sql::CHECK_FENCES, &fences, columns!(&fences, |(.., revision)| revision)),
        for_items(sql::CHECK_RECEIPTS, &receipts, expired_by),
        for_items(sql::CONSUME, &consumed, columns!(&consumed, |(.., id)| id)),
    ]
}

fn records<'a>(
    stored: &[Item<'a, (i64, &'a Change)>],
    absent: &[Item<'a, &'a Change>],
) -> [Option<Statement<'a>>; 3] {
    // Each statement has an item for every locked record. Those of the other statement are in no group.
    let places = |leaves_record| {
        let places = column(stored, |&(place, _, (_, change))| {
            (change.leaves_record() == leaves_record).then_some(place)
        });
        places.iter().any(Option::is_some).then(|| Box::new(places) as Column<'_>)
    };
    let values = columns!(
        stored,
        |(.., (_, change))| change.revision,
        change.record.put().map(|(version, _)| i64::from(version)),
        change.record.put().map(|(_, data)| &**data),
    );
    let created = each(absent, |change| change.record.put());
    [
        places(true).map(|places| (sql::UPDATE_RECORDS, once(places).chain(values).collect())),
        places(false).map(|places| (sql::DELETE_RECORDS, vec![places])),
        (!absent.is_empty()).then(|| (sql::UNDO_INSERTS, places_and_grains(&created))),
    ]
}

fn fences<'a>(changes: &[Item<'a, &'a Change>]) -> [Option<Statement<'a>>; 2] {
    let set = each(changes, |change| (!change.leaves_record()).then_some(change));
    let removed = each(changes, |change| {
        change.record.put().filter(|_| matches!(change.expected, Expected::Fence(_)))
    });
    let values = columns!(&set, |(.., change)| change.revision, change.fence_expires);
    [for_items(sql::SET_FENCES, &set, values), for_items(sql::REMOVE_FENCES, &removed, [])]
}

fn tables<'a>(changes: &[Item<'a, &'a Change>]) -> [Option<Statement<'a>>; 3] {
    let cleared = each(changes, |change| {
        let named = change.tables.iter().filter(|(_, table)| table.is_cleared);
        named.map(|(name, _)| Some(&**name)).chain(change.clears_tables.then_some(None))
    });
    let changed =
        each(changes, |change| change.tables.iter().filter(|(_, table)| !table.rows.is_empty()));
    let mut filled = changed.clone();
    filled.retain(|(.., (_, table))| table.rows.values().any(Option::is_some));
    let rows = Vec::from_iter((1_i64..).zip(&changed).flat_map(|(place, &(.., (_, table)))| {
        table.rows.iter().map(move |(sort_key, row)| (place, &sort_key[..], row.as_ref()))
    }));
    let row_columns = columns!(
        &rows,
        |(place, sort_key, row)| place,
        sort_key,
        row.map(|row| &*row.key),
        row.map(|row| i64::from(row.version)),
        row.map(|row| &*row.data),
    );
    let names = columns!(&changed, |(.., (name, _))| &**name);
    [
        for_items(sql::CLEAR_TABLES, &cleared, columns!(&cleared, |(.., name)| name)),
        for_items(sql::CREATE_TABLES, &filled, columns!(&filled, |(.., (name, _))| &**name)),
        for_items(sql::ROWS, &changed, names.into_iter().chain(row_columns)),
    ]
}

fn sends<'a>(sql: &'static str, groups: &'a [Group], is_delayed: bool) -> Option<Statement<'a>> {
    let sends = Vec::from_iter((0..).zip(groups).flat_map(|(place, group)| {
        let sends = group.sends.iter().filter(move |message| message.is_delayed == is_delayed);
        sends.map(move |message| (place, &message.to, message))
    }));
    for_items(sql, &sends, columns!(&sends, |(.., message)| message.time, &*message.body))
}
