//! Two versions of a program side by side.

use crate::support::*;

#[derive(Actor, Grain)]
#[grain(name = "greeter", key = u32)]
struct Old;

#[handlers]
impl Old {
    fn greet(&self, name: String) -> String {
        format!("old {name}")
    }
}

#[derive(Actor, Grain)]
#[grain(name = "greeter", key = u32)]
struct New;

#[handlers]
impl New {
    fn wave(&self) {}

    fn greet(&self, title: Option<String>, name: String) -> String {
        format!("new {title:?} {name}")
    }
}

#[tokio::test]
async fn an_added_handler_or_optional_argument_breaks_no_other_call() {
    let world = World::patient();
    let old =
        world.silo_with(0, |cluster| cluster, |builder| builder.grain::<Old>(|(), _| Old)).await;
    let new =
        world.silo_with(1, |cluster| cluster, |builder| builder.grain::<New>(|(), _| New)).await;
    old.grain::<Old>(0).started().await.unwrap();
    new.grain::<New>(1).wave().await.unwrap();
    assert_eq!(failure(new.grain::<New>(0).wave().await), (ErrorKind::Unsupported, false));
    let greeting = new.grain::<New>(0).greet(Some("Dr".into()), "a".into());
    assert_eq!(greeting.await.unwrap(), "old a");
    assert_eq!(old.grain::<Old>(1).greet("b".into()).await.unwrap(), "new None b");
}

#[tokio::test]
async fn a_type_is_unsupported_until_some_silo_hosts_it() {
    let world = World::patient();
    let [caller] = world.silos().await;
    let greeter = caller.grain::<New>(0);
    assert_eq!(failure(soon(greeter.wave()).await), (ErrorKind::Unsupported, false));
    let host =
        world.silo_with(1, |cluster| cluster, |builder| builder.grain::<New>(|(), _| New)).await;
    all_know(&[&caller, &host]).await;
    greeter.wave().await.unwrap();
}
