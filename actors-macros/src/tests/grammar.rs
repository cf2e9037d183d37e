//! Generates random Rust that parses, whether or not the macros should accept it.

/// Each rule's usual choices and its rare ones, between bars. A `$name` in one is another rule.
#[rustfmt::skip]
const RULES: &[(&str, &str, &str)] = &[
    ("handlers_options", "| | crate = ::actors_core", "crate | crate = \"a\" | 1 | a = b,, | crate = a<b>"),
    ("block", "impl Plain { $member $member } | impl self::Plain { $member } | impl r#dyn { $member }
        | impl<T: Clone, const N: usize> Generic<T, N> where T: Default { $member $generic_method }
        | impl Generic<u8, { 1 + 1 }> { $member }",
        "impl Plain {} | impl (Plain) { $member } | impl Clone for Plain { $member } | impl [u8] { $member }
        | impl<'a> Lent<'a> { $member } | impl Lent<'_> { $member } | impl <A as B>::C { $member }
        | impl dyn Send { $member }"),
    ("member", "$handler | $handler | $handler | $hook | $reentrant",
        "const LIMIT: u8 = 1; | nothing!(); | fn new($parameters) -> Self { loop {} } | $marker fn $name() {}"),
    ("handler", "$attribute $visibility $qualifier fn $name $generics($receiver, $parameters) $output $where { $body }
        | $attribute $visibility $qualifier fn $name<'a>(&'a self, text: &'a str, $parameters) $output { $body }
        | $attribute $qualifier fn $name($receiver, reply: Reply<$type>, $parameters) { $body }",
        "$marker $marker $qualifier fn $name($receiver, $parameters) $output { $body }"),
    ("generic_method", "$qualifier fn generic(&mut self, t: $held, $parameters) -> $held { $body }", "fn generic<U>(&self, u: U) {}"),
    ("held", "T | [T; N] | Option<Box<T>> | fn(T) -> T | std::marker::PhantomData<T> | $type", "&T | &[T]"),
    ("hook", "#[on_start] $qualifier fn $name($receiver, $context) $hook_output { $body }
        | #[on_stop] $qualifier fn $name($receiver, _: &StopReason, $context) $hook_output { $body }
        | #[on_reminder] $qualifier fn $name($receiver, $context) $hook_output { $body }
        | #[on_error] $qualifier fn $name($receiver, why: &Failure, $context) -> Directive { $body }",
        "#[on_error] fn $name($receiver, $parameters) {} | #[on_stop] fn $name(&self, why: StopReason) {}"),
    ("hook_output", "| -> () | -> Result<(), String>", "-> std::io::Result<()>"),
    ("reentrant", "#[reentrant] $visibility async fn $name(me: &This<Self>, $parameters) $output { $body }",
        "#[reentrant] $qualifier fn $name($parameters) {} | #[reentrant] fn $name(this: This<Self>) {}"),
    ("attribute", "| | | #[doc = \"Text.\"] | #[inline] | #[deprecated] | #[cfg(all())] | #[skip_abandoned]
        | #[allow_blocking] | #[cfg_attr(all(), skip_abandoned, allow(unused))] | #[interleave] | #[blocking]",
        "$marker | #[cfg] | #[cfg()] | #[cfg_attr(all(),)] | #[cfg_attr(all(), 1)]"),
    ("marker", "#[on_start] | #[on_stop] | #[on_error] | #[on_reminder] | #[blocking] | #[interleave] | #[reentrant]",
        "#[blocking(1)] | #[on_start = \"a\"]"),
    ("visibility", "| pub | pub(crate) | pub(self)", "pub(super) | pub(in crate)"),
    ("qualifier", "| async", "unsafe | const | extern \"C\" | async unsafe"),
    ("name", "get | add_item | r#type | r#async | _hidden | a__b_ | größe | 取得 | clone | stop | fmt | new | tell | _1",
        "__ | self_ | Self_ | handler_1 | ßa | ŉ | _\u{903}a | _\u{5b0} | _\u{b7} | ǆ | \u{2118} | dispatch | deref"),
    ("generics", "| | <> | <'b>", "<U> | <const M: usize> | <'b: 'static> | <'b, 'c: 'b>"),
    ("where", "| | where", "where Self: Sized | where for<'x> &'x u8: Copy"),
    ("receiver", "&self | &mut self | &mut self | self: &Self | self: &mut Self | &'_ self",
        "self | mut self | self: Box<Self> | &'static self | self: std::pin::Pin<&mut Self> | mut self: &Self | self: (&Self)"),
    ("context", "| cx: &Context<Self> | _: &actors_core::Context<Self>,", "cx: Context<Self> | cx: &mut Context<Self>"),
    ("parameters", "| $first | $first, $second, | $first, $second, $context | _: &Context<Self>, $second",
        "#[cfg(all())] $first, $second | this: &This<Self> | a: Reply<u8>, b: &Reply<u8>"),
    ("first", "$pattern: $argument | (x, y): (u8, $type) | [p, ..]: [u8; 2] | &n: &u8 | Point { x, .. }: Point", "(): ()"),
    ("second", "_: $argument | _value: $argument | arg0: $argument | r#fn: $argument | message: $argument", "__out: u8 | __from: u8"),
    ("pattern", "value | mut value | ref value | _ | r#match | all @ _ | actor | handle | é | arg1", "__message | __handler | (value) | __"),
    ("argument", "$type | $type | &str | &[u8] | &'_ String | &std::path::Path | (&str)",
        "&mut u8 | Option<&str> | impl Send | &dyn Send | &&str | Vec<impl Send> | std::borrow::Cow<'_, str> | &(dyn Send + Sync)"),
    ("type", "u8 | String | () | Point | Vec<$type> | Option<$type> | ($type, $type) | &'static str | Result<$type, String>",
        "Box<Self> | [u8; size_of::<u16>()] | fn(&str) -> &str | for<'x> fn(&'x u8) | Box<dyn Fn(&str) -> u8 + Send>
        | <u8 as std::ops::Add>::Output | byte!() | ($type) | ($type,) | Box<dyn Send + 'static> | ActorRef<Self>"),
    ("output", "| -> $type | -> $type", "-> &str | -> ! | -> impl Send | -> Option<&'_ u8> | -> Self"),
    ("body", "loop {}", "std::thread::sleep(loop {}); loop {} | #![allow(unused)] loop {} | assert!(block_on(,)); loop {}"),

    ("actor", "$actor_options $actor_options $visibility $shape", "#[actor] $shape | #[actor = 1] $shape | struct A(#[actor(mailbox = 1)] u8);"),
    ("shape", "struct A; | struct r#dyn(u8); | struct 名 { a: $type } | enum A { B, C(u8) } | enum A {}
        | struct A<T: Clone = u8, const N: usize = 1>([T; N]) where T: Default; | struct A<'a, T: ?Sized + 'a>(&'a T);",
        "union A { a: u8 } | struct A<T>(T) where Self: Sized, T: PartialEq<Self>; | struct A<#[cfg(all())] T,>(T);"),
    ("actor_options", "| #[actor($actor_option)] | #[actor($actor_option, $actor_option,)]", "#[actor()] | #[actor[,]]"),
    ("actor_option", "mailbox = $count | mailbox = unbounded | overflow = drop_oldest | ask_timeout = $time | ask_timeout = none
        | throughput = $count | throughput_deadline = $time | block_threshold = $time | on_block = fail
        | max_in_flight = $count | stop_timeout = $time | caller_runs | crate = ::actors_core | message = Call",
        "mailbox | $junk = 1 | overflow = $junk | crate = $junk | mailbox(1) | message = $junk"),
    ("grain", "$grain_options $visibility struct A { $state a: Stored<$type>, b: u8 } | $grain_options struct r#dyn(u8, $state Stored<u8>);",
        "$grain_options $shape | #[state] #[grain] $shape | enum A { B($state u8) } | struct A($state u8, $state u8);"),
    ("grain_options", "| #[grain($grain_option)] | #[grain($grain_option, $grain_option)]", "#[grain = 1]"),
    ("grain_option", "name = \"a/名\" | key = $type | key = std::collections::BTreeMap<u8, u8> | idle_timeout = $time | local
        | max_active = $count | on_stop_timeout = $time | durability = checkpoint, checkpoint_interval = $time | stateless_worker",
        "name = $junk | key = $junk | local = $junk | checkpoint_turns = $count | stateless_worker = $count | crate = $junk"),
    ("state", "| #[state] | #[state(version = $count)] | #[state(verify = false)]
        | #[state(version = 2, migrate = Self::upgrade::<u8, u8>)]
        | #[state(version = 3, write_version = 1, downgrade = Self::to_v1)]",
        "#[state(migrate = $junk, version = 2)] | #[state = 1] | #[state($junk)] | #[state(migrate = a)] | #[state(verify = $junk)]
        | #[state(version = 2, write_version = $junk, downgrade = $junk)] | #[state(downgrade = a)] | #[state(write_version = $count)]"),
    ("count", "1 | 64 | 1_000 | 0x10 | 7usize", "0 | -1 | 4294967296 | 340282366920938463463374607431768211456 | $junk"),
    ("time", "\"5s\" | \"1m 30s\" | \"1.5s\" | r\"2000µs\" | \"18446744073709551615s\"",
        "\"0s\" | \"5\" | \"0.0000000001s\" | \"999999999999999y\" | \"18446744073709551615s 1000ms\" | $junk"),
    ("junk", "\"\" | \"\\0\" | 1.5 | 'a' | b\"a\" | true | a::<b | > | (a, b) | {} | 'a | r#none | - | = | _ | Self | impl A | a!()", "$junk $junk"),
];

/// `text`, with a choice in place of each rule.
pub(super) fn expand(text: &str, random: &mut fastrand::Rng) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap().to_owned();
    for part in parts {
        let end = part.find(|it: char| !it.is_ascii_lowercase() && it != '_');
        let (name, rest) = part.split_at(end.unwrap_or(part.len()));
        let (_, usual, rare) = RULES.iter().find(|(rule, ..)| *rule == name).unwrap();
        let choices = Vec::from_iter(if random.u8(..12) == 0 { rare } else { usual }.split('|'));
        expanded += &expand(random.choice(choices).unwrap().trim(), random);
        expanded += rest;
    }
    expanded
}
