//! The checks of inboxes and delayed messages.

use std::slice;

use futures::future::join_all;

use super::{END, alone, change, delayed, message, only};
use crate::store::{
    GrainId, PAGE_BYTES,
    conformance::{Must, RACERS, Run, assert_page, awkward_keys},
    groups::{Change, Expected, Group, MessageRecord, NewMessage},
};

fn ids(messages: &[MessageRecord]) -> Vec<i64> {
    messages.iter().map(|message| message.id).collect()
}

pub(crate) async fn order(run: &Run<'_>) {
    let (grain, other, store) = (run.grain("b"), run.grain("a"), run.groups());
    let times = Vec::from_iter((0..300).map(|n| n * 7 % 300));
    let sends = times.iter().flat_map(|&time| [message(&grain, time), message(&other, time)]);
    run.send(sends.collect()).await;
    let (inbox, others) = (run.inbox(&grain).await, run.inbox(&other).await);
    let found = inbox.iter().map(|message| (message.time, message.body.to_vec()));
    let sent = times.iter().map(|&time| (time, time.to_be_bytes().to_vec()));
    assert!(found.eq(sent), "an inbox must list messages in the order of sending");
    let all = Vec::from_iter(inbox.iter().zip(&others).flat_map(|(one, next)| [one.id, next.id]));
    assert!(all.is_sorted_by(|one, next| one < next), "a group's messages must get rising ids");

    let page = async |except: &[i64], limit| {
        ids(&only(store.messages(slice::from_ref(&grain), except, limit).await))
    };
    assert!(page(&[], 0).await.is_empty(), "`messages` must keep to a limit of 0");
    assert_eq!(page(&[], 2).await, [all[0], all[2]], "`messages` must give the first ones");
    let rest = page(&[all[4], all[1], all[0], -1], 3).await;
    assert_eq!(rest, [all[2], all[6], all[8]], "`except` must be left out before the limit counts");

    let discard = async |grain, id| store.discard(grain, id).await.must();
    assert!(!discard(&other, all[2]).await, "`discard` must not remove another grain's message");
    assert!(discard(&grain, all[2]).await, "`discard` must find a message");
    assert!(!discard(&grain, all[2]).await, "`discard` must not find a message twice");
    run.make(Change { consumed: vec![all[6], all[0]], ..change(&grain, Expected::NoRecord, 1) })
        .await;
    assert_eq!(page(&[], 2).await, [all[4], all[8]], "just the named messages must be removed");

    for grain in [&grain, &other] {
        let consumed = ids(&run.inbox(grain).await);
        run.make(Change { consumed, ..change(grain, Expected::NoRecord, 1) }).await;
    }
    run.send(vec![message(&grain, 1)]).await;
    let later = page(&[], 9).await;
    assert!(matches!(later[..], [id] if id > all[599]), "an id must never be used again");
}

pub(crate) async fn large_messages(run: &Run<'_>) {
    let (grains, size) = ([run.grain("a"), run.grain("b")], PAGE_BYTES / 2 - 1);
    let large = |to: &GrainId, time| NewMessage::new(to.clone(), time, vec![7; size]);
    run.send((0..4).flat_map(|time| grains.each_ref().map(|to| large(to, time))).collect()).await;
    for inbox in run.groups().messages(&grains, &[], 9).await.must() {
        let times = Vec::from_iter(inbox.iter().map(|message| message.time));
        assert_page(&times, &[0, 1, 2, 3], "messages");
    }
}

pub(crate) async fn inbox_paging(run: &Run<'_>) {
    let grains = run
        .all_kinds()
        .map(|kind| awkward_keys().into_iter().map(move |key| GrainId::new(kind, key)));
    let mut inboxes = Vec::from_iter(grains.into_iter().flatten().zip(1..));
    // The first message is neither the earliest nor the latest.
    let sends =
        inboxes.iter().flat_map(|(to, time)| [*time, 0, 9999].map(|time| message(to, time)));
    run.send(sends.chain([delayed(&run.grain("delayed"), END)]).collect()).await;
    inboxes.sort();

    // Other data may come before these and after them.
    let page = async |after, limit| run.groups().inboxes(after, limit).await.must();
    let start = GrainId::new(&*run.stem, [0]);
    let listed = page(Some(&start), inboxes.len()).await;
    assert_eq!(listed, inboxes, "`inboxes` must list each in order, with its first message's time");
    let first = page(None, 1).await;
    assert!(matches!(&first[..], [one] if *one <= inboxes[0]), "`inboxes` must start at the first");
    assert_eq!(page(None, 0).await, [], "`inboxes` must keep to a limit of 0");
    for window in inboxes.windows(3) {
        let after = &window[0].0;
        assert_eq!(
            page(Some(after), 2).await,
            window[1..],
            "inboxes must start just above {after:?}"
        );
    }

    let emptied = &inboxes[0].0;
    let consumed = ids(&run.inbox(emptied).await);
    run.make(Change { consumed, ..change(emptied, Expected::NoRecord, 1) }).await;
    assert_eq!(page(Some(&start), 1).await, inboxes[1..2], "an empty inbox must not be listed");
}

pub(crate) async fn delays(run: &Run<'_>) {
    let (a, b) = (run.grain("a"), run.grain("b"));
    let move_due = async |now, limit| {
        let (mut receivers, next) = run.groups().move_due(now, limit).await.must();
        receivers.sort();
        (receivers, next)
    };
    let sends = [(&a, 40), (&a, 30), (&b, 20), (&a, 10), (&a, 31), (&b, 50)];
    let sends = sends.map(|(to, time)| delayed(to, time));
    let sender = change(&a, Expected::NoRecord, 1);
    assert!(run.commit(Group::new(vec![sender], sends.into())).await, "delays must be stored");
    assert_eq!(run.inbox(&a).await, [], "a delayed message must stay out of the inbox");
    assert_eq!(move_due(9, 9).await, (vec![], Some(10)), "no message may be moved early");
    assert_eq!(move_due(99, 0).await, (vec![], Some(10)), "`move_due` must keep to a limit of 0");

    run.send(vec![message(&a, 77)]).await;
    let earliest = (vec![a.clone(), b.clone()], Some(30));
    assert_eq!(move_due(99, 2).await, earliest, "the earliest must be moved, up to the limit");
    assert_eq!(
        move_due(40, 9).await,
        (vec![a.clone(); 3], Some(50)),
        "all that is due must be moved"
    );
    assert_eq!(run.times(&a).await, [77, 10, 30, 31, 40], "a moved message must get a new id");
    let moved = run.inbox(&b).await.remove(0);
    assert_eq!(*moved.body, 20i64.to_be_bytes(), "a moved message must keep its body");
    let consumer = Change { consumed: vec![moved.id], ..change(&b, Expected::NoRecord, 1) };
    assert!(run.commit(alone(consumer)).await, "a moved message must be consumed as any other");

    run.send((51..250).map(|time| delayed(&b, time)).collect()).await;
    let racers = join_all((0..RACERS).map(|_| move_due(END, 70))).await;
    let (rest, next) = move_due(END, 200).await;
    let count = racers.iter().map(|(receivers, _)| receivers.len()).sum::<usize>() + rest.len();
    let mut times = run.times(&b).await;
    times.sort_unstable();
    assert!(count == 200 && times.into_iter().eq(50..250), "racers must move each message once");
    assert!(next.is_none_or(|next| next > END), "a moved message must no longer be delayed");
}
