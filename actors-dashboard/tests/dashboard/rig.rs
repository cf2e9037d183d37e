//! A program with a dashboard. Every test's actors are in one process, so each looks for its own names.

use std::{
    io::Write,
    net::TcpListener,
    sync::{Arc, Mutex, Once},
    thread,
    time::{Duration, Instant},
};

use actors_dashboard::Dashboard;
use actors_grains::{Table, prelude::*};
use axum::Router;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use ureq::{Agent, http::Request};

/// It has `/api/` in it, which must not confuse the routes.
pub(crate) const PATH: &str = "/ops/api/v1/dashboard";
/// A key, a name or an error that would run if it were taken for HTML, and be cut if it were not encoded.
pub(crate) const MARKUP: &str = "<img src=x onerror=document.title='run'></script>&key=#?鍵";

#[derive(Actor)]
pub(crate) struct Worker;

#[handlers]
impl Worker {
    pub(crate) async fn hang(&mut self) {
        std::future::pending().await
    }

    pub(crate) async fn wait_for(&mut self, other: WorkerHandle) {
        _ = other.hang().no_timeout().await;
    }

    pub(crate) fn hold(&mut self, released: std::sync::mpsc::Receiver<()>) {
        _ = released.recv();
    }

    pub(crate) fn blow_up(&mut self, text: String) {
        std::panic::resume_unwind(Box::new(text));
    }

    pub(crate) async fn ask_itself(&mut self, cx: &Context<Self>) {
        _ = cx.handle().hang().await;
    }
}

#[derive(Actor, Grain)]
#[grain(name = "note")]
pub(crate) struct Note {
    #[state]
    text: Stored<String>,
    earlier: Table<u32, String>,
}

#[handlers]
impl Note {
    pub(crate) fn write(&mut self, text: String) {
        self.earlier.insert(1, &text);
        *self.text = text;
    }

    pub(crate) fn read(&self) -> String {
        self.text.clone()
    }

    pub(crate) fn poison(&self, secret: String, cx: &Context<Self>) {
        cx.send(cx.handle().refuse(secret));
    }

    fn refuse(&self, secret: String, cx: &Context<Self>) {
        drop(secret);
        cx.fail("it cannot be delivered");
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

static LOG: std::sync::LazyLock<Log> = std::sync::LazyLock::new(Log::default);

/// The lines that any test has logged with this text.
pub(crate) fn logged(text: &str) -> Vec<String> {
    let log = String::from_utf8(LOG.0.lock().unwrap().clone()).unwrap();
    log.lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
}

#[track_caller]
pub(crate) fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(began.elapsed() < Duration::from_secs(60), "it never happened"),
        }
        thread::sleep(Duration::from_millis(50));
    }
}

pub(crate) fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(Duration::from_secs(90))).build().into()
}

fn one_worker() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

pub(crate) struct Program {
    pub(crate) silo: Silo,
    pub(crate) actors: Runtime,
    /// Dropping it ends the server.
    pub(crate) server: Option<Runtime>,
    pub(crate) origin: String,
}

impl Program {
    pub(crate) fn start(dashboard: impl FnOnce(&Silo) -> Dashboard) -> Self {
        static SUBSCRIBER: Once = Once::new();
        SUBSCRIBER.call_once(|| tracing_subscriber::fmt().with_writer(|| LOG.clone()).init());

        let (actors, server) = (one_worker(), one_worker());
        let silo = Silo::builder()
            .store(MemoryStore::new())
            .grain(|text, cx| Note { text, earlier: cx.table("earlier") });
        let silo = actors.block_on(silo.start()).unwrap();
        let app = Router::new().nest_service(PATH, dashboard(&silo));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        listener.set_nonblocking(true).unwrap();
        server
            .spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await });
        Self { silo, actors, server: Some(server), origin }
    }

    pub(crate) fn with_everything_on() -> Self {
        Self::start(|silo| Dashboard::new().admin(silo.admin()).show_contents().allow_changes())
    }

    pub(crate) fn worker(&self, name: &str) -> WorkerHandle {
        let _entered = self.actors.enter();
        Worker.spawn_with(Options::new().name(name))
    }

    pub(crate) fn write(&self, key: &str, text: &str) {
        self.actors.block_on(self.silo.grain::<Note>(key).write(text.into())).unwrap();
    }

    pub(crate) fn read(&self, key: &str) -> String {
        self.actors.block_on(self.silo.grain::<Note>(key).read()).unwrap()
    }

    /// A GET, unless it has a body.
    pub(crate) fn send(
        &self,
        resource: &str,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> (u16, Value) {
        let request = Request::builder().uri(format!("{}{PATH}/api/{resource}", self.origin));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = match body {
            Some(body) => agent().run(request.method("POST").body(body).unwrap()).unwrap(),
            None => agent().run(request.body(()).unwrap()).unwrap(),
        };
        (
            response.status().as_u16(),
            serde_json::from_reader(response.body_mut().as_reader()).unwrap(),
        )
    }

    #[track_caller]
    pub(crate) fn get(&self, resource: &str) -> Value {
        let (status, body) = self.send(resource, &[], None);
        assert_eq!(status, 200, "{body}");
        body
    }
}

/// The first item of a list whose `field` is `text`.
pub(crate) fn item(list: &Value, field: &str, text: &str) -> Option<Value> {
    list.as_array().unwrap().iter().find(|item| item[field] == text).cloned()
}
