//! Both sides of the limits on the size and the number of calls between silos.

use futures::{FutureExt, future::BoxFuture, poll};
use tokio::task::unconstrained;

use super::frozen;
use crate::support::*;

const MIB: usize = 1 << 20;

/// A call whose arguments, with their names and headers, have this many bytes.
fn sized(silo: &Silo, key: u32, bytes: usize) -> Call<Counter, String> {
    silo.grain::<Counter>(key).repeat("x".repeat(bytes - 24), 0)
}

#[tokio::test]
async fn arguments_or_an_answer_have_16_mib() {
    let world = World::patient();
    let [local, remote] = world.silos().await;
    homes(&remote, 0..1).await;
    sized(&local, 0, 16 * MIB).await.unwrap();
    assert_eq!(failure(sized(&local, 0, 16 * MIB + 1).await), (ErrorKind::Codec, false));
    let answer = |bytes: usize| local.grain::<Counter>(0).repeat("x".into(), bytes - 5);
    answer(16 * MIB).await.unwrap();
    assert_eq!(failure(answer(16 * MIB + 1).await), (ErrorKind::Codec, true));
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Nest(Vec<Nest>);

fn nest(levels: usize) -> Nest {
    (1..levels).fold(Nest::default(), |inner, _| Nest(vec![inner]))
}

#[derive(Actor, Grain)]
#[grain(key = u8)]
struct Nester;

#[handlers]
impl Nester {
    fn swap(&self, _given: Nest, levels: usize) -> Nest {
        nest(levels)
    }
}

#[tokio::test]
async fn an_argument_or_an_answer_has_128_levels() {
    let world = World::patient();
    let _host =
        world.silo_with(0, |cluster| cluster, |builder| builder.grain(|(), _| Nester)).await;
    let nester = world.client().await.grain::<Nester>(0);
    nester.swap(nest(128), 128).await.unwrap();
    assert_eq!(failure(nester.swap(nest(129), 1).await), (ErrorKind::Codec, false));
    assert_eq!(failure(nester.swap(nest(1), 129).await), (ErrorKind::Codec, true));
}

#[derive(Actor, Grain)]
#[grain(key = u8, local)]
struct Runner;

#[handlers]
impl Runner {
    async fn run(&mut self, job: BoxFuture<'static, usize>) -> usize {
        job.await
    }
}

/// A silo on the test's own runtime, which hosts no `Counter`.
async fn caller(world: &World) -> Silo {
    let builder = Silo::builder().cluster(world.cluster(&Switch::default()));
    builder.grain(|(), _| Runner).start().await.unwrap()
}

async fn run(silo: &Silo, from_a_turn: bool, job: BoxFuture<'static, usize>) -> usize {
    if from_a_turn { silo.grain::<Runner>(0).run(job).await.unwrap() } else { job.await }
}

/// A caller whose only host reads nothing while the second value lives.
async fn caller_of_a_stalled_host() -> (Silo, impl Sized) {
    let world = World::patient();
    let host = frozen(world.silo(0)).await;
    let caller = frozen(caller(&world)).await;
    // The connection is up after this, and its writer idle.
    frozen(caller.grain::<Counter>(u32::MAX).count()).await.unwrap();
    let stalled = frozen(host.stall()).await;
    (caller, (host, stalled))
}

/// How many of the calls go out at once. Only those may have run when their time is up.
async fn sent<T: std::fmt::Debug + Send + 'static>(
    from_a_turn: bool,
    calls: impl FnOnce(&Silo) -> Vec<Call<Counter, T>>,
) -> usize {
    let (silo, _host) = caller_of_a_stalled_host().await;
    sent_by(&silo, from_a_turn, calls(&silo)).await
}

async fn sent_by<T: std::fmt::Debug + Send + 'static>(
    silo: &Silo,
    from_a_turn: bool,
    calls: Vec<Call<Counter, T>>,
) -> usize {
    let outcomes = join_all(calls.into_iter().map(|call| call.timeout(ms(10))));
    // Under Tokio's budget, each poll would end 128 calls and look at all the others.
    let count = unconstrained(outcomes)
        .map(|all| all.into_iter().map(failure).filter(|failed| failed.1).count());
    run(silo, from_a_turn, count.boxed()).await
}

fn counts(silo: &Silo, keys: impl Iterator<Item = u32>) -> Vec<Call<Counter, u64>> {
    keys.map(|key| silo.grain::<Counter>(key).count()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_grain_has_1024_calls_out_or_4096_from_turns() {
    for (from_a_turn, most) in [(false, 1024), (true, 4096)] {
        assert_eq!(sent(from_a_turn, |silo| counts(silo, (0..=most).map(|_| 0))).await, most);
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_has_131072_calls_out() {
    assert_eq!(sent(false, |silo| counts(silo, (0..=131_072).map(|n| n / 1000))).await, 131_072);
}

/// The margin is for the frames' headers, and the directory's own messages.
#[tokio::test(start_paused = true)]
async fn a_call_waits_while_32_mib_wait_to_be_written() {
    for (bytes, out) in [(16 * MIB - 4096, 3), (16 * MIB, 2)] {
        let (silo, _host) = caller_of_a_stalled_host().await;
        // This is more than the socket takes, so the writer is held up and later frames stay behind it.
        assert_eq!(sent_by(&silo, false, vec![sized(&silo, 3, 16 * MIB)]).await, 1);
        let calls = (0..).zip([bytes, bytes, MIB]).map(|(key, bytes)| sized(&silo, key, bytes));
        assert_eq!(sent_by(&silo, false, calls.collect()).await, out);
    }
}

#[tokio::test(start_paused = true)]
async fn try_tell_is_refused_past_1024_calls_to_a_grain_or_262144_in_all() {
    let (silo, _host) = caller_of_a_stalled_host().await;
    let try_tell =
        |key: u32| silo.grain::<Counter>(key).count().try_tell().map_err(|error| error.kind());
    for key in 0..256 {
        (0..1024).for_each(|_| try_tell(key).unwrap());
        assert_eq!(try_tell(key), Err(ErrorKind::Full));
    }
    assert_eq!(try_tell(256), Err(ErrorKind::Full));
}

#[tokio::test]
async fn a_grain_has_16_mib_of_calls_out_or_64_from_turns() {
    for (from_a_turn, mib) in [(false, 16), (true, 64)] {
        for (short_by, goes) in [(1, true), (0, false)] {
            let world = World::patient();
            let remote = world.silo(0).await;
            homes(&remote, 0..2).await;
            let (busy, local) = (remote.grain::<Counter>(0), caller(&world).await);
            busy.hold(0).tell().await.unwrap();
            until(|| world.log.tags(0) == [0]).await;
            let (silo, large) = (local.clone(), mib / 16);
            let job = async move {
                let mut calls = Vec::new();
                let sizes = (1..large).map(|_| 16 * MIB).chain([16 * MIB - short_by, MIB]);
                for bytes in sizes {
                    let mut call = Box::pin(sized(&silo, 0, bytes));
                    assert!(poll!(&mut call).is_pending());
                    calls.push(call);
                    // It shares the connection, and so is answered after the other has arrived.
                    homes(&silo, 1..2).await;
                }
                busy.stats().unwrap().mailbox_depth()
            };
            assert_eq!(run(&local, from_a_turn, job.boxed()).await, large + usize::from(goes));
        }
    }
}
