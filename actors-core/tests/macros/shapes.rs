//! The types that can be actors, and the places where they can be declared.

use actors_core::prelude::*;
use std::{collections::HashSet, marker::PhantomData, rc::Rc};

/// Neither `Clone` nor `Debug`.
struct Opaque(u8);

#[derive(Actor)]
struct Table<K, V, const N: usize>
where
    K: PartialEq,
{
    rows: Vec<(K, V)>,
}

#[handlers]
impl<K, V, const N: usize> Table<K, V, N>
where
    K: PartialEq,
{
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn take(&mut self, key: K) -> Option<V> {
        let index = self.rows.iter().position(|(found, _)| *found == key)?;
        Some(self.rows.remove(index).1)
    }

    async fn fill(&mut self, rows: [(K, V); N], keep: Box<dyn Fn(&K) -> bool + Send>) {
        tokio::task::yield_now().await;
        self.rows.extend(rows.into_iter().filter(|(key, _)| keep(key)));
    }
}

#[tokio::test]
async fn a_generic_actor_needs_neither_clone_nor_debug_of_its_parameters() {
    #[derive(PartialEq)]
    struct Key(u8);

    let table = Table::<Key, Opaque, 2> { rows: Vec::new() }.spawn();
    let copy = table.clone();
    let rows = [(Key(1), Opaque(10)), (Key(2), Opaque(20))];
    copy.fill(rows, Box::new(|key| key.0 == 2)).await.unwrap();
    assert_eq!(table.count().await.unwrap(), 1);
    assert_eq!(table.take(Key(2)).await.unwrap().unwrap().0, 20);
    assert!(format!("{table:?}").starts_with("TableHandle("));
}

#[tokio::test]
async fn parameters_keep_their_defaults_and_only_those_that_travel_need_send() {
    #[derive(Actor)]
    struct Source<I: Iterator = std::ops::Range<u8>, Tag = Rc<()>>(I, PhantomData<fn() -> Tag>);

    #[handlers]
    impl<I: Iterator, Tag> Source<I, Tag> {
        fn next(&mut self) -> Option<I::Item> {
            self.0.next()
        }

        async fn hint(&self) -> usize {
            self.0.size_hint().0
        }
    }

    let source: SourceHandle = Source(4..6, PhantomData).spawn();
    assert_eq!(source.next().await.unwrap(), Some(4));
    assert_eq!(source.hint().await.unwrap(), 1);
}

#[tokio::test]
async fn a_parameter_that_only_marks_a_reply_needs_no_bound() {
    #[derive(Actor)]
    struct Mint<T>(PhantomData<fn() -> T>);

    #[handlers]
    impl<T> Mint<T> {
        fn coin(&self) -> (u8, PhantomData<T>) {
            (1, PhantomData)
        }
    }

    assert_eq!(Mint::<char>(PhantomData).spawn().coin().await.unwrap(), (1, PhantomData));
}

#[tokio::test]
async fn enums_unit_structs_and_single_instantiations_are_actors() {
    #[derive(Actor)]
    enum Door {
        Open,
        Shut,
    }

    #[handlers]
    impl Door {
        fn shut(&mut self) -> bool {
            matches!(std::mem::replace(self, Self::Shut), Self::Open)
        }
    }

    #[derive(Actor)]
    struct Idle;

    #[handlers]
    impl Idle {}

    #[derive(Actor)]
    struct Label<'a, T>(&'a str, T);

    #[handlers]
    impl Label<'static, u8> {
        fn parts(&self) -> (&'static str, u8) {
            (self.0, self.1)
        }
    }

    let door = Door::Open.spawn();
    assert!(door.shut().await.unwrap());
    assert!(!door.shut().await.unwrap());
    assert_eq!(Label("a", 1).spawn().parts().await.unwrap(), ("a", 1));

    let idle = Idle.spawn();
    #[allow(clippy::mutable_key_type, reason = "a handle hashes by its actor's id")]
    let distinct = HashSet::from([idle.clone(), idle, Idle.spawn()]);
    assert_eq!(distinct.len(), 2);
}

#[tokio::test]
async fn a_declarative_macro_can_declare_an_actor() {
    macro_rules! measurer {
        ($name:ident, $method:ident, $argument:ident: $ty:ty, $cx:ty, $size:expr, $on:meta) => {
            #[derive(Actor)]
            #[actor(mailbox = $size)]
            struct $name;

            #[handlers]
            impl $name {
                #[cfg($on)]
                async fn $method(&self, $argument: $ty, text: usize, _: $cx) -> usize {
                    $argument.len() + text
                }

                #[on_start]
                fn start(&mut self) -> Result<(), String> {
                    Ok(())
                }
            }
        };
    }
    measurer!(Ruler, measure, text: &str, &Context<Self>, 4, test);

    assert_eq!(Ruler.spawn().measure("abc", 1).await.unwrap(), 4);
}

#[tokio::test]
async fn the_block_can_name_its_actor_by_a_path() {
    mod state {
        #[derive(actors_core::Actor)]
        pub(super) struct Far(pub(super) u8);
    }

    #[handlers]
    impl state::Far {
        fn get(&self) -> u8 {
            self.0
        }
    }

    assert_eq!(state::Far(3).spawn().get().await.unwrap(), 3);
}
