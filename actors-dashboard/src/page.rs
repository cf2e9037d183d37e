//! The one HTML page. Its styles and scripts are inline, so it works under any path.

use bytes::Bytes;
use http::{Response, StatusCode, header::CONTENT_SECURITY_POLICY};
use http_body_util::Full;

use crate::reply::{Refusal, response};

macro_rules! assets {
    ($($name:literal),+) => { concat!($(include_str!(concat!("../assets/", $name)), "\n"),+) };
}

const BODY: &str = assets!("body.html");
const STYLE: &str = assets!("uplot/uPlot.min.css", "style.css");
const CHART_LIBRARY: &str = assets!("uplot/uPlot.iife.min.js");
const SCRIPT: &str = assets!(
    "dom.js",
    "api.js",
    "actor.js",
    "charts.js",
    "overview.js",
    "waits.js",
    "tree.js",
    "incidents.js",
    "silos.js",
    "grains.js",
    "grain.js",
    "app.js"
);

/// Its policy lets it run no other script, load nothing from elsewhere, and stand in no frame.
pub(crate) fn page() -> Result<Response<Full<Bytes>>, Refusal> {
    let mut nonce = [0; 16];
    getrandom::fill(&mut nonce)
        .map_err(|cause| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    let nonce = format!("{:032x}", u128::from_ne_bytes(nonce));
    let html = format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Actors</title>
<link rel="icon" href="data:,">
<style nonce="{nonce}">{STYLE}</style>
{BODY}
<script nonce="{nonce}">{CHART_LIBRARY}</script>
<script nonce="{nonce}" type="module">{SCRIPT}</script>
</html>"#
    );
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; \
         img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let mut response = response("text/html; charset=utf-8", html.into());
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, policy.try_into().expect("it is ASCII"));
    Ok(response)
}
