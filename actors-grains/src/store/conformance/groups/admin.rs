//! Checks of an [`AdminStore`].

use super::{END, TABLE, alone, delayed, full_change, message};
use crate::store::{
    GrainId, Record, ReminderChange, ReminderRecord, Write,
    admin::{AdminStore, Item, Section},
    conformance::{Must, Run},
    groups::{Expected, Group, MessageRecord},
};

impl Run<'_> {
    fn admin(&self) -> &dyn AdminStore {
        self.store.admin().expect("the answer of `admin` must not change")
    }

    /// This run's items of a section, read one at a time. Ids of messages are left out.
    async fn listed(&self, section: Section) -> Vec<Item> {
        let (before, nothing) = (GrainId::new(&*self.stem, [0]), MessageRecord::new(0, 0, []));
        let mut after = match section {
            Section::Records => Item::Record(before, Record::new(0, 0, [])),
            Section::Reminders => Item::Reminder(ReminderRecord::new(before, "", 0, 0)),
            Section::Messages => Item::Message(before, nothing),
            Section::Delayed => Item::Delayed(before, nothing),
            Section::Receipts => Item::Receipt(before, vec![0], super::Receipt::new(0, [])),
            Section::Tables => Item::Table(before, TABLE.into()),
        };
        let mut found = Vec::new();
        loop {
            let page = self.admin().list(section, Some(&after), 1).await.must();
            assert!(page.len() <= 1, "`list` must keep to its limit");
            let is_ours = |item: &&Item| item.grain().kind().starts_with(&self.stem);
            let Some(mut item) = page.first().filter(is_ours).cloned() else { return found };
            assert!(item != after, "`list` must start above `after`");
            after = item.clone();
            if let Item::Message(_, message) | Item::Delayed(_, message) = &mut item {
                message.id = 0;
            }
            found.push(item);
        }
    }

    async fn owners(&self, section: Section) -> Vec<GrainId> {
        self.listed(section).await.iter().map(|item| item.grain().clone()).collect()
    }

    /// Three grains in the order of their ids, of two types.
    fn three(&self) -> [GrainId; 3] {
        [GrainId::new(&*self.kinds[1], [0xff]), self.grain([0]), self.grain([0, 0])]
    }
}

pub(in crate::store::conformance) async fn records_and_reminders(run: &Run<'_>) {
    let (grains, record) = (run.three(), Record::new(7, 2, [1, 2]));
    let reminders = ["", "a\0", "b"]
        .map(|name| ReminderRecord::new(grains[1].clone(), name, 1, 5).with_wake(6));
    let write = |grain: &GrainId| Write::new(grain.clone(), None, Some(record.clone()));
    run.store.write(&Vec::from_iter(grains.iter().rev().map(write))).await.must();
    let puts = Vec::from_iter(reminders.iter().rev().cloned().map(ReminderChange::put));
    run.store.change_reminders(&puts).await.must();

    let records = grains.map(|grain| Item::Record(grain, record.clone()));
    assert_eq!(run.listed(Section::Records).await, records, "records must be listed in order");
    let listed = run.listed(Section::Reminders).await;
    assert_eq!(listed, reminders.map(Item::Reminder), "reminders must be listed in order");
}

pub(in crate::store::conformance) async fn groups_and_erasing(run: &Run<'_>) {
    let grains = run.three();
    let [first, second, third] = &grains;
    for grain in grains.iter().rev() {
        run.commit_all(&[alone(full_change(grain, Expected::NoRecord, 1))]).await;
    }
    let sends = vec![
        message(third, 1),
        message(second, 3),
        message(second, 2),
        message(first, 4),
        delayed(first, END),
        delayed(third, 5),
        delayed(second, 5),
    ];
    run.commit_all(&[Group::new(Vec::new(), sends)]).await;

    let stored = |time: i64| MessageRecord::new(0, time, time.to_be_bytes());
    let inboxes = [(first, 4), (second, 3), (second, 2), (third, 1)];
    let inboxes = inboxes.map(|(to, time)| Item::Message(to.clone(), stored(time)));
    assert_eq!(
        run.listed(Section::Messages).await,
        inboxes,
        "messages must be listed by grain and id"
    );
    let later = [(third, 5), (second, 5), (first, END)]
        .map(|(to, time)| Item::Delayed(to.clone(), stored(time)));
    assert_eq!(
        run.listed(Section::Delayed).await,
        later,
        "delayed messages must be listed by time"
    );
    assert_eq!(run.owners(Section::Receipts).await, grains, "receipts must be listed in order");
    let tables = grains.clone().map(|grain| Item::Table(grain, TABLE.into()));
    assert_eq!(run.listed(Section::Tables).await, tables, "tables must be listed in order");

    run.admin().erase(second).await.must();
    for section in [Section::Messages, Section::Delayed, Section::Receipts] {
        let mut left = run.owners(section).await;
        left.sort();
        assert_eq!(
            left,
            [first.clone(), third.clone()],
            "`erase` must remove one grain's {section:?}"
        );
    }
}
