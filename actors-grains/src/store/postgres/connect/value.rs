//! The SQL types of parameters, which the driver must be told unless a statement is prepared.

use tokio_postgres::types::{ToSql, Type};

/// A parameter of a statement.
pub trait Value: ToSql + Sync {
    /// The type that it is sent as.
    fn sql_type(&self) -> Type;
}

macro_rules! values {
    ($($sql:ident: $($rust:ty),+;)+) => {$($(
        impl Value for $rust {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        }
    )+)+};
}

values! {
    BOOL_ARRAY: Vec<bool>;
    BYTEA: &[u8], Vec<u8>;
    BYTEA_ARRAY: Vec<&[u8]>, Vec<Option<&[u8]>>;
    INT8: i64;
    INT8_ARRAY: Vec<i64>, Vec<Option<i64>>;
    TEXT: &str, String;
    TEXT_ARRAY: &[&str], Vec<&str>, Vec<Option<&str>>, Vec<String>;
}
