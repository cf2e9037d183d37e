//! The service, and its routes.

use std::{
    convert::Infallible,
    error::Error,
    fmt,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, Request, Response, StatusCode, header::ACCEPT, request::Parts};
use http_body::Body;
use http_body_util::Full;
use serde_json::json;
use tower_service::Service;

use crate::{
    page::page,
    recorder::{self, RECORDER},
    reply::{Refusal, Reply, RequestBody, json_response, parse_query, reply, request_body},
    survey,
};

const RESOURCES: [&str; 10] = [
    "settings",
    "charts",
    "actors",
    "incidents",
    "silos",
    "activity",
    "keys",
    "grain",
    "rows",
    "change",
];

/// A tower service that shows the actors of this process. Mount it under any path, behind your own login.
///
/// It answers a path that ends in `/api/` and a resource's name with JSON, and a browser's request for any other with its page. It is read-only, and
/// shows no grain's contents, unless you turn those on. It does show keys, names and the texts of errors.
///
/// ```
/// use actors_dashboard::Dashboard;
///
/// let app: axum::Router = axum::Router::new().nest_service("/dashboard", Dashboard::new());
/// ```
#[derive(Clone)]
pub struct Dashboard {
    #[cfg(feature = "grains")]
    grains: crate::grains::Grains,
    _private: (),
}

impl Dashboard {
    /// Creates a dashboard. The first one starts to record, for the rest of the process's life.
    pub fn new() -> Self {
        recorder::start();
        Self {
            #[cfg(feature = "grains")]
            grains: Default::default(),
            _private: (),
        }
    }

    /// Adds the pages for grains and silos. Pass `silo.admin()`, or a cluster's `client.admin()`.
    #[cfg(feature = "grains")]
    #[must_use]
    pub fn admin(mut self, admin: actors_grains::admin::Admin) -> Self {
        (self.grains.admin, self.grains.activity) = (Some(admin), Default::default());
        self
    }

    /// Shows grains' states, the rows of their tables, and the arguments of their durable messages.
    #[cfg(feature = "grains")]
    #[must_use]
    pub fn show_contents(mut self) -> Self {
        self.grains.shows_contents = true;
        self
    }

    /// Lets a viewer replace a grain's state, delete, passivate or kill a grain, and discard a message.
    ///
    /// The page asks for confirmation. Each change is logged, and one from another origin is refused.
    #[cfg(feature = "grains")]
    #[must_use]
    pub fn allow_changes(mut self) -> Self {
        self.grains.allows_changes = true;
        self
    }

    fn settings(&self) -> Reply {
        #[cfg(feature = "grains")]
        if self.grains.admin.is_some() {
            let (contents, changes) = (self.grains.shows_contents, self.grains.allows_changes);
            return reply(&json!({ "grains": true, "contents": contents, "changes": changes }));
        }
        reply(&json!({ "grains": false, "contents": false, "changes": false }))
    }

    async fn get(&self, name: &str, query: &str) -> Reply {
        #[cfg(feature = "grains")]
        if let Some(reply) = self.grains.get(name, query).await {
            return reply;
        }
        match name {
            "settings" => self.settings(),
            "charts" => {
                let (filter, history) = (parse_query(query)?, RECORDER.history.lock());
                reply(&json!({ "points": history.points(&filter), "handlers": history.handlers() }))
            }
            "actors" => survey::latest().await,
            "incidents" => {
                let incidents = RECORDER.incidents.lock().list();
                reply(&incidents)
            }
            _ => Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such resource")),
        }
    }

    async fn respond(
        self,
        request: Parts,
        #[cfg_attr(not(feature = "grains"), expect(unused_variables))] body: RequestBody,
    ) -> Response<Full<Bytes>> {
        let resource = request.uri.path().rsplit_once("/api/").map(|(_, name)| name);
        // The path at which it is mounted may have `/api/` in it too, so a browser gets the page.
        let accepts = request.headers.get(ACCEPT).and_then(|it| it.to_str().ok());
        let wants_page = accepts.is_some_and(|it| it.contains("text/html"));
        let resource = resource.filter(|name| RESOURCES.contains(name) || !wants_page);
        json_response(match (&request.method, resource) {
            (&Method::GET | &Method::HEAD, None) => match page() {
                Ok(page) => return page,
                Err(refusal) => Err(refusal),
            },
            (&Method::GET | &Method::HEAD, Some(name)) if name != "change" => {
                self.get(name, request.uri.query().unwrap_or_default()).await
            }
            #[cfg(feature = "grains")]
            (&Method::POST, Some("change")) => self.grains.change(&request, body).await,
            _ => Err(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "use POST for `api/change`, and GET for all else",
            )),
        })
    }
}

impl Default for Dashboard {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard").finish_non_exhaustive()
    }
}

impl<B> Service<Request<B>> for Dashboard
where
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (dashboard, (request, body)) = (self.clone(), request.into_parts());
        let body = request_body(body);
        Box::pin(async move { Ok(dashboard.respond(request, body).await) })
    }
}
