//! Errors in serde's formats. A cause travels as its text.

use std::{borrow::Cow, error::Error};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    CallError, ErrorKind, FailedCall, Label,
    failure::{Failure, StartError},
};

#[derive(Serialize, Deserialize)]
struct CallRecord {
    kind: ErrorKind,
    may_have_run: bool,
    actor: Cow<'static, str>,
    name: Option<String>,
    handler: Cow<'static, str>,
    cause: Option<String>,
}

impl Serialize for FailedCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = CallRecord {
            kind: self.error.kind,
            may_have_run: self.error.may_have_run,
            actor: self.label.actor.clone(),
            name: self.label.name.as_deref().map(str::to_owned),
            handler: self.handler.clone(),
            cause: self.error.cause.as_ref().map(ToString::to_string),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FailedCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let CallRecord { kind, may_have_run, actor, name, handler, cause } =
            CallRecord::deserialize(deserializer)?;
        let cause = cause.map(|text| Box::<dyn Error + Send + Sync>::from(text).into());
        let label = Label { actor, name: name.map(Into::into) };
        Ok(*Self::new(label, handler, CallError { kind, may_have_run, cause }))
    }
}

#[derive(Serialize, Deserialize)]
struct StartRecord {
    actor: Cow<'static, str>,
    name: Option<String>,
    handler: Cow<'static, str>,
    panic: bool,
    cause: String,
}

impl Serialize for StartError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = StartRecord {
            actor: self.label.actor.clone(),
            name: self.label.name.as_deref().map(str::to_owned),
            handler: self.failure.handler().to_owned().into(),
            panic: self.failure.is_panic(),
            cause: self.failure.message().to_owned(),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StartError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StartRecord { actor, name, handler, panic, cause } =
            StartRecord::deserialize(deserializer)?;
        let failure = if panic {
            Failure::panic(handler, Box::new(cause))
        } else {
            Failure::error(handler, cause.into())
        };
        Ok(Self { label: Label { actor, name: name.map(Into::into) }.into(), failure })
    }
}
