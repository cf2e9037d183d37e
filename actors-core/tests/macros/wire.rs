//! The `Wire` impl, through a codec that writes text.

use actors_core::{
    __private::{
        host::BoxError,
        macros::{Carries, Codec, Handlers, Reminder, Wire},
    },
    prelude::*,
};
use std::{any::type_name, borrow::Cow, time::SystemTime};

type Pairs = Vec<(&'static str, String)>;

struct Text;

impl Codec for Text {
    type Writer = Pairs;
    type Reader<'a> = &'a Pairs;
    type ReplyCodec = &'static str;
}

impl<T: serde::Serialize + serde::de::DeserializeOwned> Carries<T> for Text {
    fn write(out: &mut Pairs, name: &'static str, value: &T) -> Result<(), BoxError> {
        out.push((name, serde_json::to_string(value)?));
        Ok(())
    }

    fn read(from: &mut &Pairs, name: &'static str) -> Result<T, BoxError> {
        let (_, text) = from.iter().find(|(found, _)| *found == name).ok_or(name)?;
        Ok(serde_json::from_str(text)?)
    }

    fn reply_codec() -> &'static str {
        type_name::<T>()
    }
}

#[derive(Actor)]
struct Shop;

#[handlers]
impl Shop {
    #[on_reminder]
    fn due(&mut self) {}

    #[allow(clippy::duplicate_underscore_argument)]
    fn order(&self, r#type: &str, _count: u8, _: &Context<Self>, x: u8, _x: String) -> usize {
        r#type.len() + usize::from(x)
    }

    fn later(&self, reply: Reply<bool>) {
        drop(reply);
    }
}

#[test]
fn arguments_travel_under_their_bare_names_and_come_back() {
    let written = |message: &ShopMessage| {
        let mut pairs = Pairs::new();
        <Shop as Wire<Text>>::write_arguments(message, &mut pairs).unwrap();
        pairs
    };
    let pairs =
        written(&ShopMessage::Order { r#type: "a".into(), _count: 1, x: 2, _x: "b".into() });
    let expected = [("type", r#""a""#), ("count", "1"), ("x", "2"), ("_x", r#""b""#)];
    assert_eq!(pairs, expected.map(|(name, text)| (name, text.to_owned())));
    assert_eq!(written(&<Shop as Wire<Text>>::read_message(0, &mut &pairs).unwrap()), pairs);

    let missing = <Shop as Wire<Text>>::read_message(0, &mut &Pairs::new());
    assert_eq!(missing.unwrap_err().to_string(), "type");
}

#[test]
fn only_handlers_travel() {
    let answers = [0, 1, 2, 3].map(<Shop as Wire<Text>>::reply_codec_of);
    assert_eq!(answers, [Some("usize"), Some("bool"), None, None]);

    let due = Shop::ON_REMINDER.unwrap()(Box::new(Reminder::new("a", SystemTime::UNIX_EPOCH)));
    assert!(<Shop as Wire<Text>>::write_arguments(&due, &mut Pairs::new()).is_err());
    assert!(<Shop as Wire<Text>>::read_message(2, &mut &Pairs::new()).is_err());
}

#[tokio::test]
async fn types_that_are_alike_do_not_trouble_a_plain_actor() {
    type Measure = fn(&str) -> usize;

    #[derive(Actor)]
    struct Alike;

    #[handlers]
    impl Alike {
        fn any(&self, measure: fn(&str) -> usize) -> Measure {
            measure
        }

        fn only_static(&self) -> fn(&'static str) -> usize {
            str::len
        }

        fn arrays(&self, a: [u8; 2], b: [u8; 1 + 1], c: Cow<'static, str>) -> usize {
            a.len() + b.len() + c.len()
        }
    }

    let alike = Alike.spawn();
    assert_eq!(alike.any(str::len).await.unwrap()("a"), 1);
    assert_eq!(alike.only_static().await.unwrap()("a"), 1);
    assert_eq!(alike.arrays([0; 2], [0; 2], "a".into()).await.unwrap(), 5);
}
