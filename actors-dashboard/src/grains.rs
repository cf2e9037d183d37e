//! The admin API over HTTP, as far as the program allows.

use std::{sync::Arc, time::Duration};

use actors_core::{AskError, ErrorKind};
use actors_grains::admin::Admin;
use http::{StatusCode, request::Parts};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::{
    cache::Cache,
    origin,
    reply::{Refusal, Reply, RequestBody, parse_query, reply},
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// For each half of a grain's page, so that a store which hangs does not hide where the grain is.
const INSPECT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Default)]
pub(crate) struct Grains {
    pub(crate) admin: Option<Admin>,
    pub(crate) shows_contents: bool,
    pub(crate) allows_changes: bool,
    pub(crate) activity: Arc<Cache<Reply>>,
}

#[derive(Deserialize)]
struct KeysQuery {
    r#type: String,
    #[serde(default)]
    containing: String,
    after: Option<String>,
}

#[derive(Deserialize)]
struct GrainQuery {
    r#type: String,
    key: String,
}

#[derive(Deserialize)]
struct RowsQuery {
    r#type: String,
    key: String,
    table: String,
    after: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    r#type: String,
    key: String,
    action: String,
    state: Option<String>,
    id: Option<i64>,
}

impl From<AskError> for Refusal {
    fn from(error: AskError) -> Self {
        let status = match error.kind() {
            ErrorKind::Codec | ErrorKind::Unsupported => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

fn needs(setting: &str, is_on: bool) -> Result<(), Refusal> {
    let cause = || format!("the program has not turned on `Dashboard::{setting}`");
    if is_on { Ok(()) } else { Err(Refusal::new(StatusCode::FORBIDDEN, cause())) }
}

async fn in_time<T>(read: impl Future<Output = Result<T, AskError>>) -> Result<T, Refusal> {
    let late = |_| {
        Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("no answer within {INSPECT_TIMEOUT:?}"),
        )
    };
    Ok(timeout(INSPECT_TIMEOUT, read).await.map_err(late)??)
}

impl Grains {
    fn admin(&self) -> Result<&Admin, Refusal> {
        let cause = "the program has not called `Dashboard::admin`";
        self.admin.as_ref().ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, cause))
    }

    /// `None` if there is no such resource.
    pub(crate) async fn get(&self, name: &str, query: &str) -> Option<Reply> {
        Some(match name {
            "silos" => self.silos().await,
            "activity" => self.activity().await,
            "keys" => self.keys(query).await,
            "grain" => self.grain(query).await,
            "rows" => self.rows(query).await,
            _ => return None,
        })
    }

    async fn silos(&self) -> Reply {
        reply(&self.admin()?.silos().await?)
    }

    async fn activity(&self) -> Reply {
        let admin = self.admin()?.clone();
        self.activity.get(|| async move { reply(&admin.activity().await?) }).await
    }

    async fn keys(&self, query: &str) -> Reply {
        let KeysQuery { r#type, containing, after } = parse_query(query)?;
        reply(&self.admin()?.keys(&r#type, &containing, after.as_deref()).await?)
    }

    async fn grain(&self, query: &str) -> Reply {
        let (admin, GrainQuery { r#type, key }) = (self.admin()?, parse_query(query)?);
        let (active, mut stored) = futures::future::join(
            in_time(admin.locate(&r#type, &key)),
            in_time(admin.inspect(&r#type, &key)),
        )
        .await;
        if let (Err(_), Err(refusal)) = (&active, &stored) {
            return Err(refusal.clone());
        }
        if let (Ok(stored), false) = (&mut stored, self.shows_contents) {
            stored.state = None;
            // A decoder's error may quote the record.
            stored.problem = stored
                .problem
                .take()
                .map(|_| "its record cannot be loaded, or shown as it is".into());
            stored.inbox.iter_mut().for_each(|message| message.arguments = None);
        }
        let error =
            active.as_ref().err().or(stored.as_ref().err()).map(|refusal| refusal.cause.clone());
        reply(&json!({ "active": active.ok(), "stored": stored.ok(), "error": error }))
    }

    async fn rows(&self, query: &str) -> Reply {
        needs("show_contents", self.shows_contents)?;
        let RowsQuery { r#type, key, table, after } = parse_query(query)?;
        reply(&self.admin()?.rows(&r#type, &key, &table, after.as_deref()).await?)
    }

    pub(crate) async fn change(&self, request: &Parts, body: RequestBody) -> Reply {
        needs("allow_changes", self.allows_changes)?;
        origin::check(request).inspect_err(|refusal| {
            actors_core::__private::telemetry::log_limited!(
                warn,
                "actors_dashboard",
                "",
                why = refusal.cause,
                "change refused"
            );
        })?;
        let change = read_change(body).await?;
        // Before and not only after, since the browser may hang up meanwhile.
        let Change { r#type: grain, key, action, id, .. } = &change;
        tracing::warn!(target: "actors_dashboard", grain, key, action, id, "change asked for");
        self.make(&change).await.inspect_err(|_| {
            // The cause is left out, since it may quote the new state.
            tracing::warn!(target: "actors_dashboard", grain, key, action, id, "change failed");
        })
    }

    async fn make(&self, Change { r#type, key, action, state, id }: &Change) -> Reply {
        let admin = self.admin()?;
        let is_changed = match (&**action, state, id) {
            ("replace_state", Some(state), _) => {
                admin.replace_state(r#type, key, state).await.map(|()| true)
            }
            ("delete", ..) => admin.delete(r#type, key).await.map(|()| true),
            ("passivate", ..) => admin.passivate(r#type, key).await,
            ("kill", ..) => admin.kill(r#type, key).await,
            ("discard", _, Some(id)) => admin.discard(r#type, key, *id).await,
            _ => {
                let cause = "`action` must be replace_state with a `state`, discard with an `id`, delete, passivate or kill";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, cause));
            }
        };
        reply(&json!({ "changed": is_changed? }))
    }
}

async fn read_change(body: RequestBody) -> Result<Change, Refusal> {
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
    let body = timeout(BODY_TIMEOUT, body).await.map_err(late)??;
    serde_json::from_slice(&body).map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause))
}
