//! Refuses a change that another site's page makes an operator's browser ask for.

use http::{
    StatusCode,
    header::{CONTENT_TYPE, HOST, ORIGIN},
    request::Parts,
};

use crate::reply::Refusal;

pub(crate) fn check(request: &Parts) -> Result<(), Refusal> {
    let header = |name: &str| Some(request.headers.get(name)?.to_str().unwrap_or_default());
    let host = header(HOST.as_str()).or(request.uri.authority().map(|it| it.as_str()));
    // Browsers send the first header only over HTTPS or to loopback. A request with neither is from no browser.
    let is_own = match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, origin)| Some(origin) == host)
        }
        (None, None) => true,
    };
    if !is_own {
        let cause = "the request comes from another origin; a proxy must pass on the browser's `Host` header";
        return Err(Refusal::new(StatusCode::FORBIDDEN, cause));
    }
    // No form can send this type.
    match header(CONTENT_TYPE.as_str()).and_then(|it| it.split(';').next()) {
        Some(media_type) if media_type.trim().eq_ignore_ascii_case("application/json") => Ok(()),
        _ => Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the content type must be application/json",
        )),
    }
}
