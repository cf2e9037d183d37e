//! What lies inside the frames of a call: arguments, and errors that are sent as values.

use actors_core::__private::{
    host::{CallError, start_error},
    macros::{Carries, Wire},
};
use actors_grains::__private::{Arguments, MessagePack};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::{
    prelude::*,
    samples,
    transport::{Hello, Security, dial},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Item {
    name: String,
    count: u32,
}

fn item() -> Item {
    Item { name: "thé".into(), count: 5 }
}

#[derive(Actor, Grain)]
#[grain(name = "shelf", key = (String, u8))]
struct Shelf;

#[handlers]
impl Shelf {
    /// It has a parameter for each way in which one gets its name.
    #[allow(dead_code, reason = "only frames call it")]
    fn stock(
        &self,
        item: Item,
        r#type: &str,
        _note: Option<bool>,
        (row, column): (u8, i8),
        cx: &Context<Self>,
    ) -> Result<u32, String> {
        let got = (cx.key(), &item, r#type, _note, row, column);
        if got == (&("棚".into(), 7), &self::item(), "leaf", Some(true), 1, -2) {
            Ok(item.count)
        } else {
            Err(format!("{got:?}"))
        }
    }
}

pub(super) fn arguments() -> Vec<u8> {
    let (item, r#type, mut arguments) = (item(), "leaf".into(), Arguments::default());
    let message = ShelfMessage::Stock { item, r#type, _note: Some(true), arg3: (1, -2) };
    <Shelf as Wire<MessagePack>>::write_arguments(&message, &mut arguments).unwrap();
    arguments.bytes
}

#[tokio::test]
async fn a_silo_answers_the_calls_of_every_version() {
    let [heartbeat, permit, eviction] = [1, 500, 600].map(std::time::Duration::from_secs);
    let cluster = Cluster::new("shop", MemoryMembership::new()).listen(([127, 0, 0, 1], 0));
    let cluster = cluster.plaintext().timings(Timings::new(heartbeat, permit, eviction));
    let silo = Silo::builder().cluster(cluster).grain(|(), _| Shelf).start().await.unwrap();
    let status = ClusterStatus::of(&silo).unwrap();
    let (address, to) = (status.members()[0].address(), status.id().unwrap());
    let hello = Hello { from: None, to, epoch: 0 };
    let mut connection = dial(address, &Security::Plaintext, "shop", hello).await.unwrap();
    for (call, reply) in [("ask", "done"), ("tell", "done-empty")] {
        let reply = samples::of_every_version(&format!("to-caller/{reply}")).pop().unwrap();
        for call in samples::of_every_version(&format!("to-host/{call}")) {
            connection.writer.write_all(&call).await.unwrap();
            let got = connection.frames.next().await.unwrap().unwrap();
            assert_eq!(got, super::without_length(&reply));
        }
    }
}

#[test]
fn each_error_as_a_value_matches_its_samples() {
    type Errors = (AskError, TellError, StartError);
    let error = CallError::maybe_run(ErrorKind::Storage).because("the disk is full");
    let errors: Errors = (
        error.into_error("Shelf", Some("棚"), "stock"),
        TellError::new(ErrorKind::Full, false),
        start_error("Shelf", Some("棚"), "no room".into()),
    );
    let mut written = Arguments::default();
    MessagePack::write(&mut written, "errors", &errors).unwrap();
    for sample in samples::pinned("arguments/errors", &written.bytes) {
        let (ask, tell, start): Errors = MessagePack::read(&mut &*sample, "errors").unwrap();
        assert_eq!((ask.kind(), ask.may_have_run()), (ErrorKind::Storage, true));
        assert_eq!((ask.actor(), ask.handler()), ("Shelf", "stock"));
        assert!(ask.to_string().contains(": the disk is full"), "{ask}");
        assert_eq!((tell.kind(), tell.may_have_run()), (ErrorKind::Full, false));
        assert_eq!((start.failure().message(), start.failure().is_panic()), ("no room", false));
        assert!(ask.to_string().contains('棚') && start.to_string().contains('棚'));
    }
}
