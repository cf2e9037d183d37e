//! The shop as a child process.

use std::{
    io::{BufRead, BufReader, Lines},
    path::Path,
    process::Command,
};

use ureq::{BodyReader, http::Request};

use crate::server::{Server, agent};

pub(crate) const SHOP: &str = env!("CARGO_BIN_EXE_shop");

pub(crate) struct Shop {
    pub(crate) server: Server,
}

impl Shop {
    pub(crate) fn open(folder: &Path, flags: &[&str]) -> Self {
        Self {
            server: Server::start(Command::new(SHOP).arg(folder).arg("127.0.0.1:0").args(flags)),
        }
    }

    /// `line` is a method and a path.
    pub(crate) fn try_send(&self, line: &str, json: &str) -> Result<(u16, String), ureq::Error> {
        let (method, path) = line.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.server.address));
        let request = request.header("content-type", "application/json");
        let mut response = match json {
            "" if method == "GET" => agent().run(request.body(())?)?,
            _ => agent().run(request.body(json)?)?,
        };
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    /// Sends a request that must get `status`, and gives the body.
    #[track_caller]
    pub(crate) fn expect(&self, status: u16, line: &str, json: &str) -> String {
        let (got, body) = self.try_send(line, json).unwrap();
        assert_eq!(got, status, "{line}: {body}");
        body
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> String {
        self.expect(200, &format!("GET {path}"), "")
    }

    pub(crate) fn feed(&self) -> Lines<BufReader<BodyReader<'static>>> {
        let response = agent().get(format!("http://{}/feed", self.server.address)).call().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        BufReader::new(response.into_body().into_reader()).lines()
    }
}
