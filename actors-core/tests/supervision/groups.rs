//! Groups, and what a supervisor lists and reports.

use actors_core::Group;

use crate::node::*;

/// Its stop hook takes this long, and then fails if that is zero.
#[derive(Actor)]
struct Slow(Duration);

#[handlers]
impl Slow {
    fn ping(&self) {}

    async fn stop_group(&mut self, group: Group<Slow>) -> bool {
        group.stop().await.is_clean()
    }

    #[on_stop]
    async fn finish(&mut self) -> Result<(), &'static str> {
        sleep(self.0).await;
        if self.0.is_zero() { Err("the disk is full") } else { Ok(()) }
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_members_stop_at_once_and_in_their_groups_turn() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    let before = root.child(world.node("before")).await.unwrap();
    let group = root.group();
    let after = root.child(world.node("after")).await.unwrap();
    let members = Vec::from_iter((0..1000).map(|_| group.adopt(Slow(ms(100)).spawn())));
    assert_eq!((group.len(), group.members()), (1000, members.clone()));

    after.nap(ms(50)).tell().await.unwrap();
    let (began, stopping) = (Instant::now(), root.stop());
    sleep(ms(40)).await;
    members[0].ping().await.unwrap();
    sleep(ms(100)).await;
    assert_eq!((group.len(), group.members()), (1000, vec![]));
    before.add().await.unwrap();
    assert!(stopping.await.is_clean());
    assert_eq!((began.elapsed(), group.len()), (ms(150), 0));
}

#[tokio::test(start_paused = true)]
async fn it_keeps_nobody_alive_and_has_nobody_twice() {
    let (world, group) = (World::default(), Group::new());
    let plain = group.adopt(group.adopt(world.state("plain").spawn()));
    let supervised = group.adopt(group.child(world.node("supervised")).await.unwrap());
    let pool = group.adopt(
        Node::pool(2, {
            let world = world.clone();
            move || world.state("worker")
        })
        .spawn(),
    );
    assert_eq!(group.members(), [plain.clone(), supervised.clone(), pool.clone()]);
    crash(&supervised).await;
    assert_eq!(restarts(&supervised), 1);
    drop((plain, supervised, pool));
    sleep(ms(1)).await;
    assert!(group.is_empty());
    assert_eq!(world.holders(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_for_members_whose_last_handle_is_gone_and_kills_them_at_the_deadline() {
    let (world, root) =
        (World::default(), Supervisor::new(Strategy::OneForOne).stop_deadline(ms(500)));
    let group = root.group();
    let pool = Node::pool(1, {
        let world = world.clone();
        move || world.state("pool")
    });
    let members = [world.state("quick").spawn(), world.state("stuck").spawn(), pool.spawn()];
    for (member, nap) in members.into_iter().zip([ms(200), MINUTE, MINUTE]) {
        let member = group.adopt(member);
        member.nap(nap).tell().await.unwrap();
        member.note(7, Act::Succeed).tell().await.unwrap();
    }
    let (began, report) = (Instant::now(), root.stop().await);
    assert_eq!((began.elapsed(), report.killed().len(), report.dead_letters()), (ms(500), 2, 2));
    assert_eq!(world.take(), "quick start, stuck start, pool start, quick 7, quick stop");
    assert_eq!(world.holders(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_member_past_its_limit_ends_alone_and_its_dead_letters_are_reported() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForAll).limit(0, MINUTE));
    let (sibling, group) = (root.child(world.node("sibling")).await.unwrap(), root.group());
    let frail = group.child(world.node("frail").limit(1, MINUTE)).await.unwrap();
    let sound = group.child(world.node("sound")).await.unwrap();
    crash(&frail).await;
    assert_eq!(frail.add().await.unwrap(), 1);
    frail.explode().try_tell().unwrap();
    frail.add().try_tell().unwrap();
    assert!(matches!(frail.stopped().await, StopReason::Failed(_)));
    assert_eq!((group.len(), restarts(&sound), restarts(&sibling)), (1, 0, 0));
    let report = root.stop().await;
    assert!(report.is_clean() && report.dead_letters() == 1, "{report}");
}

#[tokio::test(start_paused = true)]
async fn a_sibling_restarts_the_members_that_have_a_factory_all_at_once() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::RestForOne));
    let (first, group) = (root.child(world.node("first")).await.unwrap(), root.group());
    let plain = group.adopt(world.state("plain").spawn());
    let temporary = group.child(world.node("temporary").temporary()).await.unwrap();
    let members = join_all((0..10).map(|_| group.child(world.node("member")))).await;
    let last = root.child(world.node("last")).await.unwrap();
    for member in members.iter().flatten() {
        member.nap(ms(50)).tell().await.unwrap();
        member.add().tell().await.unwrap();
    }
    crash(&first).await;
    for member in members.iter().flatten() {
        assert_eq!((restarts(member), member.add().await.unwrap()), (1, 2));
    }
    assert_eq!((restarts(&plain), restarts(&last), group.len()), (0, 1, 11));
    assert!(temporary.stopped().await.is_normal());
    crash(members[0].as_ref().unwrap()).await;
    assert_eq!(restarts(members[0].as_ref().unwrap()), 2);
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_stopping_takes_nobody_and_a_kill_cuts_its_stop_short() {
    let group = Group::new();
    let [slow, quick] = [MINUTE, ms(1)].map(|time| group.adopt(Slow(time).spawn()));
    let stopping = group.stop();
    quick.stopped().await;
    assert_eq!(group.len(), 1);
    assert_eq!(fault(group.adopt(Slow(ms(1)).spawn()).ping().await), (ErrorKind::Stopped, false));
    group.child(Slow::supervise(|| Slow(ms(1)))).await.unwrap_err();
    assert_eq!(within(10, group.kill()).await.killed()[0].id(), slow.id());
    assert_eq!(stopping.await.killed().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_member_can_stop_its_own_group_and_so_can_the_drop_of_its_last_clone() {
    let group = Group::new();
    let member = group.adopt(Slow(ms(1)).spawn());
    assert!(!within(10, member.stop_group(group.clone())).await.unwrap());
    assert!(within(10, group.stopped()).await.is_clean());

    let member = Group::new().adopt(Slow(ms(1)).spawn());
    assert!(within(10, member.stopped()).await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn a_stop_hook_that_fails_anywhere_in_the_tree_is_in_the_report() {
    let root = Supervisor::new(Strategy::OneForOne);
    let writer = Slow(Duration::ZERO).spawn_with(Options::new().name("writer"));
    let writer = root.supervisor(Strategy::OneForOne).group().adopt(writer);
    let report = root.stop().await;
    assert!(!report.is_clean() && report.failure().is_none());
    assert_eq!(report.stop_failures().len(), 1);
    let failure = format!("`on_stop` failed: Slow \"writer\" {}: the disk is full", writer.id());
    assert_eq!(report.to_string(), format!("0 killed, 0 dead letters; {failure}"));
}

#[tokio::test(start_paused = true)]
async fn so_is_a_member_that_fails_during_the_stop_even_before_its_groups_turn() {
    for turn_of_group in [ms(1), ms(100)] {
        let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
        let group = root.supervisor(Strategy::OneForOne).group();
        root.adopt(Slow(turn_of_group).spawn());
        let adopted = group.adopt(world.state("adopted").spawn());
        let frail = group.child(world.node("frail").limit(0, MINUTE)).await.unwrap();
        for member in [adopted, frail] {
            for call in [member.nap(ms(50)), member.explode(), member.nap(ms(1))] {
                call.try_tell().unwrap();
            }
        }
        let report = root.stop().await;
        assert_eq!((report.stop_failures().len(), report.dead_letters()), (2, 2), "{report}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_supervisor_lists_the_children_that_have_not_ended() {
    let (world, root) = (World::default(), Supervisor::new(Strategy::OneForOne));
    let [a, b, _c] = world.abc(&root).await;
    let group = root.supervisor(Strategy::OneForAll).group();
    let member = group.child(world.node("member")).await.unwrap();
    b.stop().await;

    let children = root.children();
    let listed = Vec::from_iter(children.iter().map(|child| (child.actor(), child.name())));
    assert_eq!(listed, [("Node", Some("a")), ("Node", Some("c")), ("Supervisor", None)]);
    assert_eq!(children[0].to_string(), format!("Node \"a\" {}", a.id()));
    let listed_group = &children[2].children()[0];
    assert_eq!((listed_group.actor(), listed_group.children()[0].id()), ("Group", member.id()));
    let snapshot = Snapshot::take();
    assert_eq!(snapshot.get(member.id()).unwrap().supervisor(), Some(listed_group.id()));
    assert!(snapshot.to_string().contains(&format!("    Group {}\n", listed_group.id())));
    root.stop().await;
    assert!(root.children().is_empty());
}

#[test]
fn every_call_that_a_member_accepts_while_its_group_stops_has_run_by_the_report() {
    threaded_runtime().block_on(async {
        for round in 0..100 {
            let (world, group) = (World::default(), Group::new());
            let (their_world, their_group) = (world.clone(), group.clone());
            let joining = tokio::spawn(async move {
                let join = || their_group.adopt(their_world.state("a").spawn());
                (0..2000).take_while(|_| join().note(1, Act::Succeed).try_tell().is_ok()).count()
            });
            while group.len() < round % 5 && !joining.is_finished() {
                tokio::task::yield_now().await;
            }
            assert!(group.stop().await.is_clean());
            let ran = world.take().matches("a 1").count();
            assert_eq!(ran, joining.await.unwrap());
        }
    });
}
