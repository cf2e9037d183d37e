//! Commits a batch of groups: one transaction and one round trip, with only the statements that it needs.

mod sql;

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
    let changes = Vec::from_iter((0..).zip(groups).flat_map(|(place, group)| {
        group.changes.iter().map(move |change| (place, &change.grain, change))
    }));
    let fenced = each(&changes, |change| {
        let has_fence = matches!(change.expected, Expected::Fence(_));
        (has_fence || !change.leaves_record()).then_some(change)
    });
    let mut inserts = each(&changes, |change| {
        let is_new = !matches!(change.expected, Expected::Record(_));
        (is_new && change.leaves_record()).then_some(change.revision)
    });
    inserts.retain(|&(place, ..)| groups[place as usize].changes.len() > 1);
    let receipts = each(&changes, |change| &change.receipts);

    let mut statements = Vec::new();
    if !fenced.is_empty() {
        let columns = columns!(
            &fenced,
            |(_, grain, change)| { grain.kind() },
            grain.key(),
            change.revision,
            change.fence_expires
        );
        statements.push((sql::LOCK_FENCES, columns.into()));
    }
    statements.push(decide(&changes));
    statements.extend(for_items(sql::UNDO_INSERTS, &inserts, {
        columns!(&inserts, |(.., revision)| revision)
    }));
    statements.extend(for_items(sql::FENCES, &fenced, {
        columns!(
            &fenced,
            |(.., change)| { Some(change.revision).filter(|_| !change.leaves_record()) },
            change.fence_expires
        )
    }));
    statements.extend(for_items(sql::RECEIPTS, &receipts, {
        columns!(&receipts, |(.., (key, receipt))| &key[..], receipt.expires, &*receipt.data)
    }));
    statements.extend(tables(&changes).into_iter().flatten());
    statements.extend(sends(sql::SEND, groups, false));
    statements.extend(sends(sql::SEND_LATER, groups, true));
    statements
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

fn decide<'a>(changes: &[Item<'a, &'a Change>]) -> Statement<'a> {
    let consumed = each(changes, |change| change.consumed.iter().copied());
    let mut columns = places_and_grains(changes);
    columns.extend(columns!(
        changes,
        |(.., change)| {
            if let Expected::Record(revision) = change.expected { Some(revision) } else { None }
        },
        if let Expected::Fence(revision) = change.expected { Some(revision) } else { None },
        change.revision,
        change.record.put().map(|(version, _)| i64::from(version)),
        change.record.put().map(|(_, data)| &**data),
        change.leaves_record(),
    ));
    columns.extend(places_and_grains(&consumed));
    columns.extend(columns!(&consumed, |(.., id)| id));
    (sql::DECIDE, columns)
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
