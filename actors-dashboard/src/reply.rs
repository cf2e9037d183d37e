//! Responses, and the headers that they all have.

use std::error::Error;

use bytes::{Buf, Bytes};
use futures::{FutureExt, future::BoxFuture};
use http::{
    HeaderValue, Response, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS},
};
use http_body::Body;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use serde::{Serialize, de::DeserializeOwned};

const LARGEST_BODY: usize = 20 << 20;

/// A request's body, which is read only when it is awaited.
pub(crate) type RequestBody = BoxFuture<'static, Result<Bytes, Refusal>>;
/// Encoded JSON.
pub(crate) type Reply = Result<Bytes, Refusal>;

#[derive(Clone)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) cause: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }
}

pub(crate) fn reply(value: &impl Serialize) -> Reply {
    let json = serde_json::to_vec(value);
    json.map(Bytes::from).map_err(|cause| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause))
}

pub(crate) fn request_body<B>(body: B) -> RequestBody
where
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let body =
        body.map_frame(|frame| frame.map_data(|mut data| data.copy_to_bytes(data.remaining())));
    let read = Limited::new(body, LARGEST_BODY).collect().map(|read| match read {
        Ok(body) => Ok(body.to_bytes()),
        Err(cause) if cause.is::<LengthLimitError>() => Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than the limit of 20 MiB",
        )),
        Err(cause) => Err(Refusal::new(StatusCode::BAD_REQUEST, cause)),
    });
    Box::pin(read)
}

pub(crate) fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T, Refusal> {
    serde_urlencoded::from_str(query).map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause))
}

pub(crate) fn response(content_type: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub(crate) fn json_response(reply: Reply) -> Response<Full<Bytes>> {
    let (status, body) = match reply {
        Ok(body) => (StatusCode::OK, body),
        Err(Refusal { status, cause }) => {
            (status, serde_json::json!({ "error": cause }).to_string().into())
        }
    };
    let mut response = response("application/json", body);
    *response.status_mut() = status;
    response
}
